"""The checks of the arm's engines that are too long for every run, at both lengths of substep."""

import pytest
from arms import SLOTS, count_wins, ram, stepper
from test_engines import PICK, REACH, SITUATIONS, assert_agrees_with_c_engine, on_mjx

pytestmark = [pytest.mark.parametrize("substeps", [10, 20]), on_mjx]


@pytest.mark.parametrize(("task", "name"), SITUATIONS)
def test_steps_agree_with_the_c_engine(task, name, physics, substeps):
    for seed in (1, 2):
        assert_agrees_with_c_engine(task, name, physics, substeps, seed)


def test_oracle_wins(physics, substeps):
    wins = sum(count_wins(PICK, stepper(PICK, physics, substeps), seed) for seed in range(1, 11))
    assert wins >= 0.99 * 10 * SLOTS


@pytest.mark.parametrize("task", [REACH, PICK])
def test_extreme_actions_never_make_it_diverge_or_overflow(task, physics, substeps):
    for states in ram(task, stepper(task, physics, substeps), count=200, seed=1):
        assert states.task.bodies.velocities.any(axis=1).all()  # A slot that had diverged would be at rest.
