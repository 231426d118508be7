"""Checking, sampling and numbering actions, on small made-up sets whose answers can be written out."""

import itertools
import math
import types

import jax
import numpy as np
import pytest
from helpers import assert_uniform, keys
from hypothesis import given
from hypothesis import strategies as st

from visgym_jax.core.actions import Action, ActionSet, ActionSpec, Argument
from visgym_jax.core.discrete import MAX_ACTIONS, DiscreteActions, why_not_discrete
from visgym_jax.core.flat import FlatActions
from visgym_jax.runtime.draws import Draws

SHIFT = ActionSpec("shift", (Argument("x", -9, 9, usual=(-1, 1)), Argument("y", 2, 5)))
TURN = ActionSpec("turn", (Argument("angle", -180, 180, float), Argument("speed", 16, 40, float)))
ORDER = ActionSpec("order", (Argument("place", 1, 3),) * 3, permutation=True)
PICK = ActionSpec("pick", (Argument("item", 4, 6),))
MIXED, WHOLE = ActionSet.ending_in_stop([SHIFT, TURN, ORDER]), ActionSet.ending_in_stop([SHIFT, ORDER, PICK])

NUMBERED = [*((0, x, y, 0) for x in (-1, 0, 1) for y in (2, 3, 4, 5)), *((2, item, 0, 0) for item in (4, 5, 6))]
NUMBERED += [(3, 0, 0, 0)]
VIEW = DiscreteActions(types.SimpleNamespace(actions=WHOLE))


def stacked(table):
    table = np.array(table, np.float32)
    return Action(table[:, 0].astype(np.int32), table[:, 1:])


def is_valid(spec, values):
    used = values[: len(spec.args)]
    return (
        all(map(math.isfinite, values))
        and all(arg.low <= x <= arg.high and x == arg.kind(x) for arg, x in zip(spec.args, used, strict=True))
        and (not spec.permutation or len(set(used)) == len(used))
    )


def test_an_action_is_valid_exactly_within_its_bounds_and_tasks_see_no_other_values():
    edges = [-181, -180, -10, -9, 0, 1, 2, 2.5, 3, 5, 6, 9, 10, 16, 40, 41, 180, math.nan, math.inf]
    table = list(itertools.product(range(-1, 5), edges, edges, [0, 1, 3, 4, -77.5, math.nan]))
    safe, known, fits = jax.device_get(jax.vmap(MIXED.check)(stacked(table)))
    assert known.tolist() == [0 <= name < 4 for name, *_ in table]
    assert fits.tolist() == [0 <= name < 4 and is_valid(MIXED[name], values) for name, *values in table]
    assert set(safe.name[fits].tolist()) == set(safe.name.tolist()) == {0, 1, 2, 3}
    for name, spec in enumerate(MIXED):
        own, count = known & (safe.name == name), len(spec.args)
        low, high = (np.array([getattr(arg, end) for arg in spec.args]) for end in ("low", "high"))
        assert ((safe.args[own, :count] >= low) & (safe.args[own, :count] <= high)).all()
        assert (safe.args[own & fits, :count] == stacked(table).args[own & fits, :count]).all()
        assert not safe.args[own, count:].any()


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_built_action_has_the_full_width_and_a_huge_number_stays_finite(sign):
    first, *rest = MIXED.build("shift", sign * 10**400, 3).args.tolist()
    assert 1e38 < sign * first < math.inf and rest == [3, 0]


def samples(method):
    actions = jax.device_get(jax.vmap(lambda key: method(Draws.from_key(key)))(keys(6000)))
    return actions.name, *(actions.args[actions.name == name] for name in range(3))


def test_samples_cover_each_usual_range_evenly():
    names, shifts, turns, orders = samples(MIXED.sample)
    assert_uniform(names, 3)
    assert_uniform(shifts, 12)
    assert_uniform(orders, 6)
    assert {(0, *row) for row in shifts.tolist()} == set(NUMBERED[:12]) and (np.sort(orders) == [1, 2, 3]).all()
    shares = (turns[:, :2] - [-180, 16]) / [360, 24]
    assert ((shares > 0) & (shares < 1)).all()
    assert_uniform(np.floor(4 * shares), 16)


def test_small_samples_shrink_only_wide_ranges_round_zero_and_leave_out_permutations():
    names, shifts, turns, _ = samples(MIXED.sample_small)
    assert_uniform(names, 2)
    assert_uniform(shifts, 12)
    assert np.allclose([turns.min(axis=0), turns.max(axis=0)], [[-22.5, 16, 0], [22.5, 40, 0]], atol=0.2)
    assert not samples(ActionSet.ending_in_stop([ORDER]).sample_small)[0].any()


def test_actions_are_numbered_by_name_and_then_by_arguments_and_no_other_has_a_number():
    assert np.column_stack(VIEW.decode(np.arange(VIEW.num_actions))).tolist() == list(map(list, NUMBERED))
    table = list(itertools.product(range(-1, 5), [-2, -1, 0, 0.5, 1, 2, 3, 4, 6, 7], [0, 1, 2, 3.5, 5, 6], [0]))
    numbers = {row[: 1 + len(WHOLE[row[0]].args)]: number for number, row in enumerate(NUMBERED)}
    expected = [numbers.get(row[: 1 + len(WHOLE[row[0] % 4].args)], -1) for row in table]
    assert VIEW.encode(stacked(table)).tolist() == expected


@given(st.integers(-50, 50))
def test_the_discrete_view_ends_at_its_stated_size(low):
    def reason(count):
        return why_not_discrete(
            ActionSet.ending_in_stop([ActionSpec("pick", (Argument("item", low, low + count - 1),))])
        )

    assert reason(MAX_ACTIONS) is None and "over 131,072 forms" in reason(MAX_ACTIONS + 1)


def test_a_flat_vector_has_scores_and_then_each_kinds_own_arguments():
    assert FlatActions(MIXED).encode(MIXED.build("turn", 90, 16)).tolist() == [-1, 1, -1, 0, 0, 0.5, -1]
    assert FlatActions(MIXED).encode(MIXED.build("order", 1, 2, 3)) is None


@pytest.mark.parametrize("actions, flat", [(WHOLE, 1.5), (WHOLE, [1]), (MIXED, np.zeros(6)), (MIXED, ["a"] * 7)])
def test_a_flat_action_of_another_shape_or_type_is_refused(actions, flat):
    with pytest.raises(ValueError, match="A flat action is"):
        FlatActions(actions).decode(flat)
