"""Checks that a state belongs to an environment. It reads only types and shapes, so it adds nothing to a program."""

from typing import Any

import jax
import numpy as np

from visgym_jax.core.episode import State

_REMEDY = "Use the environment that made it, or one made with the same options."


class Layout:
    """The pytree structure and leaf shapes of one environment's states, taken from an example state."""

    def __init__(self, task_id: str, example: State) -> None:
        self._id, self._example = task_id, example
        self._structure: Any
        leaves, self._structure = jax.tree.flatten(example)
        self._shapes = [leaf.shape for leaf in leaves]

    def require(self, state: State, axes: int | None = 0) -> None:
        """Raises unless `state` is such a state, or a stack of them with this many leading axes. None allows any."""
        if not isinstance(state, State):
            raise ValueError(
                f"Expected a State of {self._id}, not a {type(state).__name__}. env.reset(key) gives one, and "
                "state.episodes has those of a batch."
            )
        leaves, structure = jax.tree.flatten(state)
        if structure != self._structure:
            found, expected = type(state.task).__name__, type(self._example.task).__name__
            what = f"it holds a {found}, not a {expected}" if found != expected else "it has other fields"
            raise ValueError(f"This state is not one of {self._id}: {what}. {_REMEDY}")

        shapes, leading = list(map(np.shape, leaves)), np.shape(state.steps)
        for place, (shape, own) in enumerate(zip(shapes, self._shapes, strict=True)):
            if shape != (*leading, *own):
                name = jax.tree_util.keystr(jax.tree.leaves_with_path(state)[place][0])
                what = f"state{name} has shape {shape}, not {(*leading, *own)}"
                raise ValueError(f"This state is not one of {self._id} with these options: {what}. {_REMEDY}")
        if axes is not None and len(leading) != axes:
            expected = "one state" if axes == 0 else "a stack of states along one axis"
            found = f"a stack of shape {leading}" if leading else "one state"
            raise ValueError(
                f"Expected {expected} of {self._id}, not {found}. An Env takes one state and a Batch a stack; "
                "jax.vmap adds an axis to either."
            )
