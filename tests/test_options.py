"""Whatever the options, `make` refuses them in words, or gives a task that can be seen, stored and won."""

import dataclasses
import json
import warnings

import jax
import numpy as np
import pytest
from every_task import a_few_tasks
from helpers import TASKS, one, play, small_bank
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec import inspect

import visgym_jax as vg
from visgym_jax.registry import describe

each_task = pytest.mark.parametrize("task_id", [f"{task}/easy" for task in TASKS])
# These choose files, or only cost time.
LEFT_ALONE = ("annotation_file", "downsample_faces", "kernels", "num_generated", "physics", "root_dir", "sample_dir")


def values_of(kind):
    """What an annotation admits, its bounds above all."""
    match kind:
        case inspect.IntType() | inspect.FloatType():
            low = next((x for x in (kind.ge, kind.gt) if x is not None), -3)
            high = kind.le if kind.le is not None else low + 50
            numbers = st.integers if isinstance(kind, inspect.IntType) else st.floats
            return st.sampled_from([low, high]) | numbers(low, high) | numbers(low, min(high, low + 30))
        case inspect.UnionType():
            return st.one_of([values_of(each) for each in kind.types])
        case inspect.TupleType():
            return st.tuples(*map(values_of, kind.item_types))
        case inspect.ListType():
            return st.lists(values_of(kind.item_type), max_size=3)
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
        case inspect.StrType():
            return st.sampled_from(["", "red", "blue star", "moves"])
    return {inspect.BoolType: st.booleans(), inspect.NoneType: st.none()}[type(kind)]


def declared_options(task_id):
    env = describe(task_id)
    schemas = filter(None, [type(env.rules), env.rules.Source, type(env.settings)])
    declared = {
        field.name: values_of(inspect.type_info(field.type))
        for schema in schemas
        for field in dataclasses.fields(schema)
        if field.compare and field.name not in LEFT_ALONE
    }
    # Most of what these admit would be refused.
    likely = {"resolution": st.integers(env.renderer.min_resolution, 300), "max_steps": st.integers(8, 300)}
    likely |= {name: st.integers(1, 31).map(lambda n: 2 * n + 1) for name in declared if name.startswith("maze_")}
    return declared | {name: values | declared[name] for name, values in likely.items()}


def options_of(task_id):
    declared = declared_options(task_id)
    names = st.lists(st.sampled_from(sorted(declared)), min_size=1, max_size=5, unique=True)
    return names.flatmap(lambda chosen: st.fixed_dictionaries({name: declared[name] for name in chosen}))


def check_options(task_id, options):
    try:
        with warnings.catch_warnings(action="ignore", category=vg.SkippedItemWarning):
            env = vg.make(task_id, **small_bank(task_id) | options)
    except ValueError as error:
        assert any(word in str(error).lower() for word in (task_id, "generated", "category", *options))
        return
    batch = vg.Batch(env, 4, auto_reset=False, pixels=False)
    state, _ = batch.reset(jax.random.key(0))
    starts = state.episodes
    for number in range(5):
        state, step = batch.step(state, batch.sample_actions(jax.random.key(number), state))
        assert np.isin(step.outcome, [vg.Outcome.OK, vg.Outcome.ILLEGAL, vg.Outcome.FINISHED]).all()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))

    frames = np.asarray(batch.render(state.episodes))
    assert frames.shape[1:] == env.frame_shape
    defined = dataclasses.replace(env, settings=dataclasses.replace(env.settings, kernels="jax"))
    assert (abs(frames[0].astype(int) - np.asarray(defined.render(one(state.episodes, 0)))) > 2).mean() < 0.01

    for episode in (one(starts, 0), one(state.episodes, 1)):
        stored = json.loads(json.dumps(env.to_init_state(episode), allow_nan=False))
        loaded = env.from_init_state(stored)
        assert env.to_init_state(loaded) == stored and env.text.prompt(loaded)
        assert (env.distance(loaded) == 0) == (env.distance(episode) == 0)

    if env.settings.filter_instances and not task_id.startswith("fetch"):  # A grasp can fail.
        for index, strategy in enumerate(env.solver.strategies[:4] or [None]):
            assert play(env, one(starts, index), env.solve(one(starts, index), strategy=strategy))[1].reward == 1
        state, won = state._replace(episodes=starts), 0
        for _ in range(min(env.max_steps, 300)):
            state, step = batch.step(state, batch.oracle(state))
            won += step.reward.sum()
            if step.done.all():
                break
        assert won == 4


@a_few_tasks
def test_options_are_refused_or_give_a_task_that_can_be_won(task_id):
    @settings(max_examples=settings.default.max_examples // 30, phases=[Phase.generate])  # Each one compiles.
    @given(options_of(task_id))
    def check(options):
        check_options(task_id, options)

    check()
    if settings.default.max_examples > 100:  # A process can map only so many compiled programs.
        jax.clear_caches()
