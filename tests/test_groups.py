"""What a batch does for research: groups, forks, shaping and fixed levels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same, make, one, rows
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import visgym_jax as vg

KEY = jax.random.key(0)


def mazes(count=8, **settings):
    return vg.Batch(make("maze_2d/easy", max_steps=16), count, pixels=False, **settings)


def mixed(**settings):
    return vg.MixedBatch([mazes().env, make("counting/easy")], [4, 4], pixels=False, **settings)


def stopping(batch, state, stops):
    moves = batch.sample_actions(KEY, state)
    return batch.step(state, moves._replace(name=jnp.where(jnp.asarray(stops), 1, moves.name)))[0]


def sequences(batch, state, steps=12):
    """The first instances that each slot begins from now on, when each stops at a pace of its own."""
    begun = [[] for _ in range(batch.num_envs)]
    for number in range(steps):
        state = stopping(batch, state, stops := number % (1 + np.arange(batch.num_envs) % 3) == 0)
        for slot in np.flatnonzero(stops):
            begun[slot].append(rows(state.episodes.task)[slot])
    return [tuple(own[: steps // 3]) for own in begun], state


def test_a_group_plays_one_sequence_through_resets_of_both_kinds_and_forks():
    batch = mazes(group_size=4)
    state, _ = batch.reset(KEY)
    assert len(set(rows(state.episodes)[:4])) == 1 and len(set(rows(state.episodes))) == 2
    for restart in (
        lambda x: batch.reset(jax.random.key(1), x)[0],
        lambda x: batch.fork(x, [0] * 8, jax.random.key(2)),
        id,
    ):
        played, state = sequences(batch, state)
        assert len(set(played[:4])) == len(set(played[4:])) == 1 and played[0] != played[4]
        assert len(set(played[0])) == 4
        state = restart(state)


def test_a_fork_keeps_the_steps_used_and_leaves_later_episodes_apart():
    batch = mazes(shaping=0.5)
    state = stopping(batch, stopping(batch, batch.reset(KEY)[0], [False] * 8), np.arange(8) < 4)
    forked = batch.fork(state, parents := np.array([7, 7, 7, 7, 0, 0, 5, 5]), jax.random.key(1))
    assert_same(forked.episodes, one(state.episodes, parents))
    assert forked.episodes.steps.tolist() == [2, 2, 2, 2, 0, 0, 2, 2]
    paid = [batch.step(own, batch.oracle(own))[1].shaped_reward for own in (state, forked)]
    assert_same(paid[0][parents], paid[1])
    assert len(set(sequences(batch, forked)[0])) == 8


@pytest.mark.parametrize(
    "parents, message",
    [([0] * 7, "each of 8 slots"), ([0.0] * 8, "whole number"), ([0] * 7 + [8], "slot 8"), ([-1] * 8, "slot -1")],
)
def test_a_parent_that_is_no_slot_is_refused(parents, message):
    with pytest.raises(ValueError, match=message):
        mazes().fork(mazes().reset(KEY)[0], parents, KEY)


def test_a_mixed_batch_forks_within_each_task_and_gives_each_slots_distance_and_caption():
    batch = mixed(group_size=2, shaping=1)
    state, step = batch.reset(KEY)
    assert step.shaped_reward.tolist() == [0] * 8 and [len(set(rows(own))) for own in state.episodes] == [2, 2]
    for method in ("distance", "caption"):
        each = [jax.vmap(getattr(env, method))(own) for env, own in zip(batch.envs, state.episodes, strict=True)]
        assert_same(getattr(batch, method)(state), np.concatenate(each))
    assert (batch.step(state, batch.oracle(state))[1].shaped_reward[4:] == 1).all()  # The right guess, before the stop.

    parents = jnp.array([3, 3, 3, 4, 7, 7, 0, 7])
    with pytest.raises(ValueError, match="Slot 3 cannot go on from slot 4"):
        batch.fork(state, parents, KEY)
    forked = jax.jit(vg.MixedBatch.fork)(batch, state, parents, KEY)  # Traced, such a slot keeps its own episode.
    assert_same(forked.episodes, (one(state.episodes[0], [3] * 4), one(state.episodes[1], [3, 3, 2, 3])))


@pytest.mark.slow
def test_it_all_works_under_shard_map_and_vmap():
    def use(batch, state, parents):
        state = batch.fork(state, parents, KEY)
        state, step = batch.step(state, batch.codec.decode(batch.codec.encode(batch.oracle(state))))
        return state.episodes, step.shaped_reward, batch.distance(state), batch.caption(state)

    batch, mesh = mixed(group_size=4, shaping=0.5), jax.make_mesh((2,), ("slots",), (AxisType.Auto,))
    state, _ = batch.reset(KEY)
    whole = use(batch, state, jnp.array([1, 0, 3, 2, 5, 4, 7, 6]))
    mapped = jax.shard_map(use, mesh=mesh, in_specs=(P(), P("slots"), P()), out_specs=P("slots"))
    episodes, *rest = jax.jit(mapped)(batch, state, jnp.array([1, 0, 3, 2]))
    assert_same((episodes, *one(rest, [0, 1, 4, 5, 2, 3, 6, 7])), whole)  # A device has half of each task's slots.

    single = mazes(shaping=0.5)
    state, parents = single.reset(KEY)[0], jnp.arange(16).reshape(2, 8) // 2
    assert_same(one(jax.vmap(use, (None, None, 0))(single, state, parents), 1), use(single, state, parents[1]))


def test_a_batch_pays_each_episode_the_shaped_rewards_of_a_chat():
    batch = mazes(6, shaping=0.5)
    state, _ = batch.reset(KEY)
    _, _, played = vg.rollout(batch, lambda _, key, state, __: (_, batch.sample_actions(key, state)), state, KEY, 24)
    env, chat, paid = batch.env, vg.TextBatch(batch.env, shaping=0.5), np.asarray(played.steps.shaped_reward)
    for slot, step in np.ndindex(paid.T.shape):
        if played.states.steps[step, slot] == 0:
            chat.reset(init_states=[env.to_init_state(one(played.states, (step, slot)))])
        turn = chat.step({0: env.text.format(one(played.actions, (step, slot)))})[0]
        assert paid[step, slot] == pytest.approx(turn.shaped_reward, abs=1e-6)
    assert paid.min() < 0 < paid.max() and not played.steps.reward.any()


def test_a_rollout_restarts_from_its_levels():
    batch = mazes()
    levels, state = (batch.reset(jax.random.key(seed))[0] for seed in range(2))
    stops = jax.vmap(lambda _: batch.env.action("stop"))(jnp.arange(8))
    _, _, played = vg.rollout(batch, lambda *_: (None, stops), state, KEY, 3, levels=levels.episodes)
    assert_same([one(played.states, step) for step in range(3)], [state.episodes, levels.episodes, levels.episodes])


def test_settings_that_do_not_fit_are_refused(tmp_path):
    for settings, message in [
        ({"group_size": 3}, "groups of group_size=3"),
        ({"group_size": 0}, "group_size must be"),
        ({"shaping": -1}, "Invalid shaping"),
    ]:
        for build in (mazes, mixed):
            with pytest.raises(ValueError, match=message):
                build(**settings)
    state, _ = mazes().reset(KEY)
    with pytest.raises(ValueError, match="batch with shaping"):
        mazes(shaping=1).step(state, mazes().oracle(state))
    vg.save_checkpoint(tmp_path, 1, mazes(), state)
    with pytest.raises(ValueError, match="group_size was 1, and is now 2"):
        vg.restore_checkpoint(tmp_path, mazes(group_size=2), state)
