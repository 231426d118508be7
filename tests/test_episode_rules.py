"""What the core does for any task, at the edges: the cap, the filter, the split, easing, mutation and shaping."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same, assert_share, fresh, keys, one
from hypothesis import given
from hypothesis import strategies as st
from pouring import Levels, Pouring, PouringSolver, gaps, pouring

import visgym_jax as vg
from visgym_jax.core.shaping import shaped_reward
from visgym_jax.host.instances import seed_words

KEY = jax.random.key(0)


def state_of(env, water, mark, steps=0):
    return env.from_init_state({"water": water, "mark": mark})._replace(steps=jnp.int32(steps))


def test_outcomes_keep_the_numbers_that_trainers_see():
    names = ["OK", "ILLEGAL", "INVALID_ARGUMENTS", "UNKNOWN_ACTION", "UNPARSABLE", "FINISHED", "EVICTED", "NO_INSTANCE"]
    assert [vg.Outcome[name] for name in names] == list(range(8))


def test_only_an_illegal_action_has_a_reason():
    class Frozen(Pouring):
        def apply(self, state, action):
            return state, 1

    env = pouring(Frozen, filter_instances=False)
    live, pour = state_of(env, 0, 3), env.action("pour", 1)
    for state, action, outcome in [
        (live, pour, "ILLEGAL"),
        (live, env.action("pour", 3), "INVALID_ARGUMENTS"),
        (live, pour._replace(name=jnp.int32(2)), "UNKNOWN_ACTION"),
        (live, env.action("stop"), "OK"),
        (live._replace(terminated=jnp.bool_(True)), pour, "FINISHED"),
    ]:
        step = env.step(state, action)[1]
        assert (step.outcome, env.reasons[step.reason]) == (
            vg.Outcome[outcome],
            "spills" if outcome == "ILLEGAL" else None,
        )


def test_the_oracle_is_told_the_moves_that_are_left_before_the_stop():
    class Telling(PouringSolver):
        def oracle(self, state, moves_left):
            return self.task.actions.build("pour", moves_left)

    env = pouring(solver=Telling, max_steps=9)
    assert [env.oracle(state_of(env, 0, 3, steps)).args[0] for steps in (0, 3, 8)] == [8, 5, 0]


@pytest.mark.parametrize("steps, amounts", [(0, [1, 1, 1, 1]), (4, [1, 1, 1, 1]), (5, [2, 2]), (6, [2, 2])])
def test_a_plan_gives_way_to_the_oracle_exactly_when_it_leaves_no_step_for_the_stop(steps, amounts):
    env = pouring(max_steps=9)
    assert env.solve(state_of(env, 0, 4, steps)) == [*(("pour", amount) for amount in amounts), ("stop",)]


def test_the_smallest_cap_holds_one_move_and_the_stop():
    assert gaps(fresh(pouring(max_steps=2), 1024)) == {1, 2}
    with pytest.raises(ValueError, match="within max_steps=1"):
        vg.make("maze_2d/easy", max_steps=1)


@pytest.mark.parametrize(
    "action, wins", [(("pour", 1), True), (("pour", 2), False), (("pour", 7), False), (("stop",), False)]
)
def test_an_oracle_wins_only_by_moves_that_a_step_would_accept(action, wins):
    class Eager(Pouring):
        """Whatever it is given, it proposes the solved state. Pouring 2 is illegal."""

        def apply(self, state, action):
            return state._replace(water=state.mark), jnp.where(action.args[0] == 2, 1, 0)

    class Stubborn(PouringSolver):
        def oracle(self, state, moves_left):
            return self.task.actions.build(*action)

    assert Stubborn(Eager()).oracle_wins(Levels(jnp.int32(0), jnp.int32(3)), 5) == wins


def test_the_test_split_is_a_fifth():
    train, test, either = (
        fresh(pouring(height=4000, split=x, filter_instances=False), 1024) for x in ("train", "test", None)
    )
    is_test = jax.vmap(pouring(height=4000).sieve.is_for_test)
    assert is_test(test.task).all() and not is_test(train.task).any()
    assert_share(is_test(either.task), 1e6, 5e6)


@pytest.mark.parametrize("is_filtered, marks", [(True, {4, 5, 6, 7}), (False, set(range(8)))])
def test_resets_and_mutants_keep_to_what_sight_can_solve_unless_the_filter_is_off(is_filtered, marks):
    class Murky(Pouring):
        def sight_suffices(self, state):
            return state.mark >= 4

        def mutate(self, state, key):
            return self.generate(key)._replace(water=state.water)

    env = pouring(Murky, filter_instances=is_filtered)
    parents = fresh(env, 1024)
    mutants = jax.vmap(env.mutate)(keys(1024, 1), parents)
    assert set(parents.task.mark.tolist()) == set(mutants.task.mark.tolist()) == marks
    assert_same(mutants.task.water, parents.task.water)


def test_the_default_mutation_is_one_or_two_legal_moves():
    class Rising(Pouring):
        @property
        def moves(self):
            return [vg.ActionSpec("pour", (vg.Argument("amount", 1, 1),))]

    def waters(start):
        state = Levels(jnp.int32(start), jnp.int32(0))
        return np.asarray(jax.vmap(Rising().mutate, (None, 0))(state, keys(1024)).water)

    assert [set(waters(start).tolist()) for start in (1, 6, 7)] == [{2, 3}, {7}, {7}]
    assert_share(waters(1) == 2, 1e6, 2e6)


def test_a_difficulty_with_no_instance_rises_only_as_far_as_it_must():
    class Eased(Pouring):
        def ease(self, state, difficulty, key):
            """Below a quarter, the instance starts solved."""
            return Levels(jnp.int32(0), (4 * difficulty).astype(jnp.int32))

    states = jax.vmap(pouring(Eased).reset)(keys(3), np.array([0, 0.25, 0.74]))
    assert states.task.mark.tolist() == [1, 1, 2] and not states.task.water.any()


def test_a_traced_difficulty_is_clipped_and_nan_is_the_presets_own():
    batch = vg.Batch(pouring(), 4, pixels=False)
    state = jax.jit(batch.set_difficulty)(batch.reset(KEY)[0], np.array([-1, 0.5, 1.5, np.nan]))
    assert state.difficulty.tolist() == [0, 0.5, 1, 1]


@pytest.mark.parametrize("kernels", ["auto", "jax"])
def test_a_masked_reset_clears_the_end_flags_of_its_own_slots_alone(kernels):
    batch = vg.Batch(pouring(max_steps=2, kernels=kernels), 4, auto_reset=False, pixels=False)
    state, _ = batch.reset(KEY)
    for _ in range(2):
        state, _ = batch.step(state, vg.Action(np.int32([0, 0, 1, 1]), np.zeros((4, 1), np.float32)))
    after = batch.reset(KEY, state, np.array([True, False, True, False]))[0].episodes
    assert after.truncated.tolist() == [False, True, False, False]
    assert after.terminated.tolist() == [False, False, False, True]


def test_a_batch_of_one_has_the_first_slot_of_any_other():
    alone, among = (vg.Batch(pouring(), size, pixels=False).reset(KEY)[0] for size in (1, 4))
    assert_same(alone, one(among, slice(1)))


@given(st.sampled_from([0.01, 0.5, 1, 30]), st.lists(st.floats(0, 50), max_size=5))
def test_any_path_to_the_goal_earns_the_whole_weight_of_shaping_whatever_the_unit(first, detour):
    path = np.array([first, *detour, 0])
    assert shaped_reward(0, 0.5, path[:-1], path[1:], first).sum() == pytest.approx(0.5)


@given(st.floats(0, 50), st.lists(st.floats(0, 1e6), min_size=1, max_size=5))
def test_no_path_earns_less_than_giving_up_or_more_than_the_weight(first, way):
    path = np.array([first, *way])
    earned = shaped_reward(0, 0.5, path[:-1], path[1:], first).cumsum()
    assert (earned >= -1e-9).all() and (earned <= 0.5 + 1e-9).all()


@given(st.integers(0, 2**32 - 1), st.integers(0, 2**32 - 1), st.integers(0, 3))
def test_a_seed_counts_by_its_lowest_64_bits(high, low, beyond):
    assert seed_words(beyond << 64 | high << 32 | low).tolist() == [high, low]


@pytest.mark.parametrize("seed", [True, 1.0, "1", -1])
def test_a_seed_of_another_kind_is_refused(seed):
    with pytest.raises(ValueError, match="A seed is a whole number"):
        seed_words(seed)
