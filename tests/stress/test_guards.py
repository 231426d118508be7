"""Arbitrary states are drawn between guards, on every preset, and in each task's own frame too."""

import pytest
from helpers import ROOT, TASK_IDS, python


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_arbitrary_states_stay_between_the_guards(task_id, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(folder / "checked")}
    assert python(ROOT / "tests/guarded.py", "300", task_id, cwd=folder, **variables).split() == [task_id]
