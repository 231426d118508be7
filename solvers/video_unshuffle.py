"""Sorts the frames, by default with swaps."""

from visgym_jax.solvers.permutations import SlotsSolver


class VideoUnshuffleSolver(SlotsSolver):
    strategies = ("swap", "reorder")
