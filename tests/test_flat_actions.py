import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from every_task import sampled
from gymnasium.utils.env_checker import check_env
from helpers import TASK_IDS, TASKS, small_bank
from hypothesis import given
from hypothesis import strategies as st

from visgym_jax.core.flat import FlatActions
from visgym_jax.registry import describe
from visgym_jax.text import literals

FLAT = {task_id: FlatActions(describe(task_id).actions) for task_id in TASK_IDS}


@pytest.mark.filterwarnings("ignore:.*infinity")  # The arm's readings have no bounds.
@pytest.mark.filterwarnings("error::UserWarning:gymnasium.utils.passive_env_checker")
@pytest.mark.parametrize("actions", ["text", "flat"])
@pytest.mark.parametrize("task_id", sampled(f"{task}/easy" for task in TASKS))
def test_gymnasiums_checker_passes_and_the_solution_wins(task_id, actions):
    env = gymnasium.make(task_id, actions=actions, resolution=128, **small_bank(task_id))
    check_env(env)
    frame, _ = env.reset(seed=1)
    assert actions == "text" or frame.shape == env.observation_space.shape == (128, 128, 3)
    assert [env.step(action)[1] for action in env.solve()][-1] == 1


@given(st.sampled_from(TASK_IDS), st.data())
def test_whatever_lies_in_the_space_is_well_formed_and_comes_back(task_id, data):
    flat = FLAT[task_id]
    vectors = st.lists(st.floats(-1, 1, width=32, allow_subnormal=False), min_size=flat.size, max_size=flat.size)
    value = np.array(data.draw(st.integers(0, flat.size - 1) if flat.is_discrete else vectors))
    action, traced = flat.decode(value), flat.decode(jnp.asarray(value))
    spec = flat.actions[int(action.name)]
    args = action.args.tolist()[: len(spec.args)]
    assert all(arg.low <= x <= arg.high and x == arg.kind(x) for arg, x in zip(spec.args, args, strict=True))
    assert literals.read_pair(literals.write(spec, args))[0] == spec.name
    for other in (traced, flat.decode(flat.encode(action))):
        assert other.name == action.name and np.allclose(other.args, action.args, atol=1e-4)


def test_whole_arguments_have_equal_bins():
    flat, shares = FLAT["counting/easy"], np.linspace(-1, 1, 2101)
    vectors = np.zeros((len(shares), flat.size))
    vectors[:, flat.actions.find("guess")], vectors[:, -1] = 1, shares
    guesses, counts = np.unique(flat.decode(vectors, (len(shares),)).args[:, 0], return_counts=True)
    assert guesses.tolist() == list(range(21)) and np.ptp(counts) <= 2


def test_nothing_is_clipped_into_the_space():
    assert FLAT["matchstick_rotation/easy"].decode(np.array([1, 0, 3, 0, 0])).args[0] == 60
    env = gymnasium.make("maze_2d/easy", actions="flat", resolution=36)
    env.reset(seed=0)
    assert [env.step(number)[4]["outcome"] for number in (-1, 5, 2**40)] == [3] * 3
    assert FLAT["fetch_reach/easy"].decode(np.array([1, 0, 1.5, 0, 0])).args[0] == 1.5
    assert FLAT["fetch_reach/easy"].decode(np.array([np.nan, 0, 0, 0, 0])).name == -1
