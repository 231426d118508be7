"""With `min_size`, the difficulty picks a size, and an episode of that size is one of the task of just that size."""

import json

import jax
import numpy as np
import pytest
from every_task import follow_oracle
from helpers import assert_same, assert_share, make, one, play

import visgym_jax as vg
from visgym_jax.registry import describe

SLOTS = 96
SIDES = {"maze_2d": (5, 7, 9), "maze_3d": (5, 7, 9), "patch_reassembly": (4, 5, 6), "jigsaw": (2, 3, 4)}


def of_side(task, side, **options):
    sizes = {"jigsaw": {"num_rows": side, "num_cols": side}, "patch_reassembly": {"grid_size": (side, side)}}
    return make(f"{task}/easy", max_steps=40, **sizes.get(task, {"maze_width": side, "maze_height": side}), **options)


def sized(task, **options):
    return of_side(task, SIDES[task][-1], min_size=SIDES[task][0], **options)


def episodes(env):
    """Slot i has the difficulty (i mod 3) / 2."""
    batch = vg.Batch(env, SLOTS, pixels=False)
    return batch.reset(jax.random.key(0), difficulty=np.arange(SLOTS) % 3 / 2)[0].episodes


def shown_side(env, state):
    return int(next(word for word in env.text.prompt(state).split() if word.isdigit()))


@pytest.mark.parametrize("task", SIDES)
def test_the_difficulty_picks_the_size_and_every_size_is_won_stored_and_drawn(task):
    states = episodes(env := sized(task))
    assert (follow_oracle(env, states)[0].sum(axis=0) == 1).all()
    for slot in range(12):
        state = one(states, slot)
        assert shown_side(env, state) == SIDES[task][slot % 3]
        assert_same(env.from_init_state(json.loads(json.dumps(env.to_init_state(state)))), state)
        strategy = {"strategy": "swap"} if task == "jigsaw" else {}
        assert play(env, state, env.solve(state, num_steps=9, seed=slot, **strategy))[1].reward == 1
    small = env.mutate(jax.random.key(1), one(states, 1))
    assert shown_side(env, small) == SIDES[task][1] and play(env, small, env.solve(small))[1].reward == 1


@pytest.mark.slow
@pytest.mark.parametrize("task", ["maze_2d", "maze_3d", "patch_reassembly"])
def test_a_small_episode_opens_in_the_task_of_its_size_where_it_has_the_same_words_and_split(task):
    env, alone = sized(task, split="test"), of_side(task, SIDES[task][1])
    for state in (one(episodes(env), slot) for slot in range(1, 60, 3)):
        same = alone.from_init_state(env.to_init_state(state))
        assert jax.jit(alone.sieve.is_for_test)(same.task) and alone.distance(same) == env.distance(state)
        assert task == "maze_3d" or alone.text.ascii(same) == env.text.ascii(state)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["maze_2d", "patch_reassembly"])
def test_an_accelerator_makes_the_same_instances_of_each_size(task):
    assert_same(episodes(sized(task, kernels="jax")), episodes(sized(task)))


def test_a_small_maze_is_the_one_that_its_key_gives_in_the_task_of_its_size():
    env, alone = sized("maze_2d"), of_side("maze_2d", 7)
    for key in map(jax.random.key, range(8)):
        assert env.to_init_state(env.reset(key, difficulty=0.5)) == alone.to_init_state(alone.reset(key))


def test_a_difficulty_between_two_sizes_mixes_them():
    states, _ = vg.Batch(sized("maze_2d"), SLOTS, pixels=False).reset(jax.random.key(0), difficulty=0.125)
    floors = (~states.episodes.task.walls).sum(axis=(1, 2))
    assert set(floors.tolist()) == {7, 17}
    assert_share(floors == 17, 2500, 10_000)


def test_all_sizes_are_drawn_at_one_scale():
    def frames(task):
        return np.asarray(vg.Batch(sized(task), SLOTS).render(episodes(sized(task))))

    mazes = frames("maze_2d")
    assert ((mazes == (255, 0, 0)).all(axis=-1).sum(axis=(1, 2)) == 25**2).all()
    assert ((mazes != 169).any(axis=-1).sum(axis=(1, 2)) == np.tile([7, 17, 31], SLOTS // 3) * 25**2).all()
    assert (mazes[1::3] != 169).any(axis=(0, 3))[25:-25, 25:-25][::50, ::50].all()  # Small ones lie anywhere.

    black = (frames("jigsaw") == 0).all(axis=-1).sum(axis=(1, 2))
    assert (black // 84**2 == np.tile([12, 7, 0], SLOTS // 3)).all()
    lines = (frames("patch_reassembly") == 200).all(axis=-1)  # The board's grid.
    spans = np.array([np.ptp(np.flatnonzero(each.sum(axis=0) > 30)) for each in lines])
    assert len(set(spans / np.tile(SIDES["patch_reassembly"], SLOTS // 3))) == 1


def test_nothing_moves_beyond_the_episodes_size():
    for task, action in [("jigsaw", ("swap", 0, 0, 2, 0)), ("patch_reassembly", ("place", 0, 4, 0))]:
        state = one(episodes(env := sized(task)), 0)
        after, step = env.step(state, env.action(*action))
        assert step.outcome == vg.Outcome.ILLEGAL and env.text.feedback(env.text.format(action), step)
        assert_same(after.task, state.task)
    with pytest.raises(ValueError, match="needs min_size"):
        of_side("jigsaw", 4).from_init_state(sized("jigsaw").to_init_state(one(episodes(sized("jigsaw")), 0)))


def test_the_step_cap_grows_with_the_largest_maze_unless_it_is_set():
    large = {"maze_width": 21, "maze_height": 21, "min_size": 5}
    caps = [describe("maze_2d/hard", **own).max_steps for own in (large, large | {"max_steps": 50}, {"min_size": 5})]
    assert caps == [80, 50, 30]


@pytest.mark.parametrize(
    "task_id, size, message",
    [
        ("maze_2d/easy", 6, "one of 5, 7, 9, not 6"),
        ("maze_3d/easy", 9, "one of 5, 7, not 9"),
        ("jigsaw/hard", 4, "one of 2, 3, not 4"),
        ("patch_reassembly/easy", 2, "too few cells"),
    ],
)
def test_a_size_that_cannot_be_had_is_refused(task_id, size, message):
    with pytest.raises(ValueError, match=message):
        describe(task_id, min_size=size)
