"""They hold for both forms of gymnax's `step`. `make example-gymnax` runs them on the newer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments.environment import Environment
from helpers import assert_same, keys, photo_folder, rows

from visgym_jax.adapters import gymnax
from visgym_jax.tasks.matchstick_rotation import MatchstickRotation

pytestmark = pytest.mark.xdist_group("maze_2d")
SMALL = {"maze_width": 5, "maze_height": 5, "resolution": 20}


def over_slots(step):
    return jax.jit(jax.vmap(step, (0, 0, 0, None)))


@pytest.mark.parametrize(
    ("task_id", "options"),
    [
        ("maze_2d/easy", SMALL | {"max_steps": 5}),
        pytest.param(
            "referring_dot_pointing/easy",
            {"num_generated": 8, "resolution": 96, "max_steps": 3, "dtype": np.uint8},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_step_gives_what_the_base_class_gives(task_id, options):
    env, params = gymnax.make(task_id, shaping=0.5, **options)
    frames, states = jax.vmap(env.reset, (0, None))(keys(24), params)
    ours, base = over_slots(env.step), over_slots(lambda *args: Environment.step(env, *args))
    assert env.observation_space(params).contains(frames) and frames.dtype == env.observation_space(params).dtype
    ends = np.zeros(2, int)
    for number in range(1, 11):
        actions = jax.vmap(env.action_space(params).sample)(keys(24, -number))
        results = ours(keys(24, number), states, actions, params)
        expected = base(keys(24, number), states, actions, params)
        assert jax.tree.structure(results) == jax.tree.structure(expected)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6, strict=True), results, expected)
        states, info = results[1], results[-1]
        ends += [info["terminated"].sum(), info["truncated"].sum()]
    assert ends.all()


def test_flags_and_the_cap_of_the_parameters():
    env, params = gymnax.make("maze_2d/easy", **SMALL)
    params, key = params.replace(max_steps_in_episode=25), jax.random.key(0)
    _, state = env.reset(key, params)
    for _ in range(24):
        _, state, _, *flags, _ = env.step(key, state, 0, params)
        assert not any(flags)
    for action, expected in [(0, [False, True]), (4, [True, False])]:
        _, after, _, *flags, info = env.step(key, state, action, params)
        assert [info["terminated"], info["truncated"]] == expected and flags in (expected, [True]) and after.time == 0


def test_under_vmap_only_the_episodes_that_end_are_drawn_again(monkeypatch):
    drawn, generate = [], MatchstickRotation.generate

    def counting(task, key):
        jax.debug.callback(lambda _: drawn.append(1), jax.random.key_data(key))
        return generate(task, key)

    env, params = gymnax.make("matchstick_rotation/easy", resolution=80, max_steps=19)
    _, states = jax.vmap(jax.vmap(env.reset, (0, None)), (0, None))(keys(128).reshape(2, 64), params)
    monkeypatch.setattr(MatchstickRotation, "generate", counting)
    step = jax.jit(jax.vmap(jax.vmap(env.step, (0, 0, 0, None)), (0, 0, 0, None)))
    moves = jnp.zeros((2, 64, 5)).at[..., 0].set(1)
    for actions, most in [(moves, 0), (moves.at[1, 7, 1].set(2), 32)]:
        after = jax.block_until_ready(step(keys(128, 1).reshape(2, 64), states, actions, params))[1]
        jax.effects_barrier()
        assert bool(most) <= len(drawn) <= most and (after.time == 0).sum() == bool(most)


def test_parameters_can_be_batched_and_refreshed(tmp_path):
    env, params = gymnax.make("jigsaw/easy", sample_dir=photo_folder(tmp_path, 24), window=8, resolution=64)
    _, states = jax.vmap(env.reset, (0, None))(keys(2), params)
    moved, stop = env.refresh(jax.random.key(1), states, params), env.num_actions - 1
    assert all(jax.vmap(moved.env.is_resident)(states.episode))
    both = jax.tree.map(lambda *leaves: jnp.stack(leaves), params, moved)
    after = jax.vmap(env.step, (0, 0, None, 0))(keys(2, 2), states, stop, both)[1]
    for row, own in enumerate([params, moved]):
        alone = env.step(keys(2, 2)[row], jax.tree.map(lambda leaf: leaf[row], states), stop, own)[1]  # noqa: B023
        assert_same(jax.tree.map(lambda leaf: leaf[row], after), alone)  # noqa: B023
    assert len(set(rows(after))) == 2
