"""Whatever is sent as an action, in arrays or in text, is carried out or refused."""

import re

import gymnasium
import jax
import numpy as np
import pytest
from every_task import a_few_tasks, each_task, some, wander
from helpers import (
    assert_same,
    keys,
    make,
    one,
    small_bank,
)
from hypothesis import given
from hypothesis import strategies as st

import visgym_jax as vg


@a_few_tasks
def test_array_actions_are_refused_or_safe(task_id):
    env = make(task_id)
    state = one(wander(env, some(env), 6, 12), 0)
    number = st.one_of(st.integers(-2, 12).map(float), st.floats(width=32))
    name = st.one_of(st.integers(-1, len(env.actions)), st.integers(-(2**31) + 1, 2**31 - 1))

    @given(name, st.lists(number, min_size=env.actions.width, max_size=env.actions.width))
    def check(name, args):
        after, step = env.step(state, vg.Action(np.int32(name), np.array(args, np.float32)))
        assert after.steps == state.steps + 1
        assert (step.outcome == vg.Outcome.UNKNOWN_ACTION) == (not 0 <= name < len(env.actions))
        if step.outcome != vg.Outcome.OK:
            assert_same(after.task, state.task)
            assert not step.terminated and step.reward == 0
        else:
            assert np.isfinite(args).all()
            env.from_init_state(env.to_init_state(after))  # It checks that the state is a valid one.

    check()


@a_few_tasks
def test_arguments_are_checked_at_their_bounds_and_unused_ones_ignored(task_id):
    env = make(task_id)
    state = one(some(env), 0)
    samples = jax.device_get(jax.vmap(env.sample_action, (0, None))(keys(64), state))
    for name, spec in enumerate(env.actions[:-1]):
        good = one(samples, samples.name.tolist().index(name))
        junk = np.where(np.arange(env.actions.width) < len(spec.args), good.args, -77.5).astype(np.float32)
        assert_same(env.step(state, good._replace(args=junk)), env.step(state, good))
        for place, arg in enumerate(spec.args):
            for value in [arg.low - 1, arg.high + 1, np.nan, np.inf] + [arg.low + 0.5] * (arg.kind is int):
                args = good.args.copy()
                args[place] = value
                assert env.step(state, good._replace(args=args))[1].outcome == vg.Outcome.INVALID_ARGUMENTS


@a_few_tasks
def test_text_actions_never_raise(task_id):
    gym = gymnasium.make(task_id, resolution=128, **small_bank(task_id))
    atoms = st.one_of(st.integers(-1, 9), st.integers(), st.floats(), st.booleans(), st.none(), st.text(max_size=5))
    payloads = st.recursive(atoms, lambda inner: st.lists(inner, max_size=4) | st.tuples(inner, inner), max_leaves=9)
    names = st.sampled_from(gym.action_space.get_function_names()) | payloads

    @given(st.text() | st.tuples(names, payloads).map(repr))
    def check(text):
        _, before = gym.reset(seed=0)
        *_, info = gym.step(text)
        assert (info["outcome"] in ("ok", "illegal")) == gym.action_space.contains(text)
        assert info["outcome"] == "ok" or info["state"] == before["state"]
        assert 0 < len(info["env_feedback"]) < 1000

    check()


@a_few_tasks
def test_gymnasiums_vector_gives_what_each_episode_gives_alone(task_id):
    """It stacks every entry of `info` by the first slot's type, so the slots take turns to be ahead."""
    options = {"resolution": 128, **small_bank(task_id)}
    vector = gymnasium.make_vec(task_id, 2, "sync", **options)
    for ahead in (0, 1):
        vector.reset(seed=0)
        alone = gymnasium.make(task_id, **options)
        alone.reset(seed=ahead)
        for text in alone.solve()[-3:]:
            infos = vector.step([text if slot == ahead else "" for slot in (0, 1)])[4]
            assert_in_slot(infos, ahead, alone.step(text)[4])


def assert_in_slot(infos, slot, info):
    for name, value in info.items():
        if isinstance(value, dict):
            assert_in_slot(infos[name], slot, value)
        else:
            assert np.array_equal(infos[name][slot], value), name


@each_task
def test_prompt_shows_each_action_with_a_valid_example(task_id):
    gym = gymnasium.make(task_id, resolution=128, **small_bank(task_id))
    prompt = gym.get_prompt()
    assert all(f"- ({name!r}, " in prompt for name in gym.action_space.get_function_names())
    examples = re.findall(r"Example: (.*)", prompt)
    assert examples and all(map(gym.action_space.contains, examples))


@a_few_tasks
def test_discrete_view_agrees_with_step(task_id):
    env = make(task_id)
    if any(arg.kind is float for spec in env.actions for arg in spec.args):
        with pytest.raises(ValueError, match="no discrete view"):
            _ = env.discrete
        return
    view, state = env.discrete, one(wander(env, some(env), 8, 12), 0)
    numbers = np.arange(view.num_actions)
    assert view.encode(view.decode(numbers)).tolist() == numbers.tolist()
    mask = view.mask(state)
    for number in [*numbers[:: len(numbers) // 12 + 1], numbers[-1]]:
        text = env.text.format(view.decode(number))
        assert env.step(state, env.text.parse(text))[1].outcome == (
            vg.Outcome.OK if mask[number] else vg.Outcome.ILLEGAL
        )
    assert text == "('stop', 'stop')" and mask[view.encode(env.oracle(state))] and view.encode(env.oracle(state)) >= 0
    for number in (-1, view.num_actions):
        assert env.step(state, view.decode(number))[1].outcome == vg.Outcome.UNKNOWN_ACTION
