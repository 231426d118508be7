import jax
import jax.numpy as jnp
import numpy as np
import pytest
from every_task import a_few_tasks
from helpers import TASK_IDS, assert_same, fresh, make
from hypothesis import given
from hypothesis import strategies as st

import visgym_jax as vg
from visgym_jax.core.codec import Codec
from visgym_jax.registry import describe

PRESETS = tuple(describe(task_id).actions for task_id in TASK_IDS)
CODEC = Codec.of(PRESETS, (1,) * len(PRESETS))


def test_all_presets_have_one_space():
    assert {Codec.of((actions,), (1,)).sizes for actions in PRESETS} == {CODEC.sizes} == {(41,) * 5}


@jax.jit
def sampled(key):
    """A choice for each preset from random logits, first the kind and then its arguments, and what it stands for."""
    logits = jax.random.normal(key, (len(PRESETS), 5, 41))
    loose = jnp.where(CODEC.mask(), logits, -jnp.inf).argmax(axis=-1)
    choices = jnp.where(CODEC.mask(loose), logits, -jnp.inf).argmax(axis=-1)
    return choices, CODEC.encode(CODEC.decode(choices)), CODEC.decode(choices), CODEC.decode(loose)


@given(st.integers(0, 2**31 - 1))
def test_every_open_choice_is_a_well_formed_action_that_comes_back(seed):
    choices, back, *actions = jax.device_get(sampled(jax.random.key(seed)))
    assert_same(back, choices)
    for names, rows in actions:
        for preset, name, args in zip(PRESETS, names, rows.tolist(), strict=True):
            assert name >= 0 and not preset[name].permutation
            assert all(
                arg.low <= x <= arg.high and x == arg.kind(x) for arg, x in zip(preset[name].args, args, strict=False)
            )


@a_few_tasks
def test_exact_choices_say_what_the_oracle_does(task_id):
    env = make(task_id)
    codec, wanted = vg.Batch(env, 1).codec, jax.vmap(env.oracle)(fresh(env, 1024))
    said = jax.jit(lambda actions: codec.decode(codec.encode(actions, exact=True)))(wanted)
    assert_same(said.name, wanted.name)
    assert np.allclose(said.args, wanted.args, rtol=1e-3, atol=1e-3)


def test_what_has_no_choice_is_refused_as_unknown():
    env = make("jigsaw/easy")
    codec, state = vg.Batch(env, 1).codec, env.reset(jax.random.key(0))
    assert codec.encode(env.action("stop")).tolist() == [0] * 5
    assert codec.encode(env.action("swap", 0, 1, 1, 0)).tolist() == [1, 0, 1, 1, 0]
    for choice in (codec.encode(env.action("reorder", 1, 0, 2, 3)), [2, 0, 0, 0, 0], [40, 0, 0, 0, 0]):
        assert env.step(state, codec.decode(choice))[1].outcome == vg.Outcome.UNKNOWN_ACTION
    with pytest.raises(ValueError, match="A choice has 5 indices"):
        codec.decode(np.zeros((3, 4), int))
    with pytest.raises(ValueError, match="a row for each of 34 slots"):
        CODEC.decode(np.zeros((3, 5), int))
