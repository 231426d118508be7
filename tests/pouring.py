"""The task of examples/own_task.py, which is small enough for a test to list its states and to change one rule."""

import runpy
from unittest import mock

import numpy as np
from helpers import ROOT

import visgym_jax as vg
from visgym_jax import registry
from visgym_jax.core.env import Parts

with mock.patch.object(vg, "register"):  # The other tests of this process must see only the built-in tasks.
    OWN = runpy.run_path(str(ROOT / "examples/own_task.py"))
Levels, Pouring, PouringSolver = OWN["Levels"], OWN["Pouring"], OWN["PouringSolver"]


def pouring(task=Pouring, solver=PouringSolver, **options):
    parts = Parts(task, OWN["PouringRenderer"], solver, OWN["PouringNarrator"])
    with mock.patch.dict(registry._PRESETS, {"own/easy": (parts, {"split": None} | options)}):
        return vg.make("own/easy")


def gaps(states):
    """The distances between the water and the mark that occur in a stack of states."""
    return set(np.abs(np.subtract(*states.task)).tolist())
