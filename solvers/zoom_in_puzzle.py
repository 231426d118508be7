"""Sorts the views, by default with one reorder."""

from visgym_jax.solvers.permutations import SlotsSolver


class ZoomInPuzzleSolver(SlotsSolver):
    strategies = ("reorder", "swap")
