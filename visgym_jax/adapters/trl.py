"""For TRL's `GRPOTrainer(environment_factory=...)`, which offers each public method of a class as a tool."""

import copyreg
import functools
import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Any

from visgym_jax.adapters.seat import Seat, SeatPool, blocks
from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn

Blocks = list[dict[str, Any]] | str

_TYPES = {"integer": int, "number": float, "array": list[int]}
_INSTRUCTIONS = "$instructions Here, take each action by calling the tool of its name."


class _Factory(type):
    """The metaclass of the classes that `environment_factory` makes. Each is pickled as the call that made it."""

    _made_by: Callable[[], Any]


copyreg.pickle(_Factory, lambda factory: (factory._made_by, ()))


def environment_factory(task_id: str, /, **options: Any) -> type:
    """A class whose instances share one pool. Each row of the data set needs a `seed`. Keywords are `TextBatch`'s.

    An episode's reward is the sum of its turns' `shaped_reward`, which without `shaping` is 1 for a win and else 0.
    """
    if not isinstance(task_id, str):
        raise ValueError(
            "Each task has its own tools, and so its own factory. Give TRL a dictionary of factories, and the data set "
            "a column `environment` that chooses among them."
        )
    made_by = functools.partial(environment_factory, task_id, **options)
    templates = {"instructions": _INSTRUCTIONS} | options.pop("templates", {})
    options["reader"] = "tolerant"
    pool = SeatPool(TextBatch(task_id, templates=templates, **options))

    class Environment:
        def __init__(self) -> None:
            self._seat = Seat(pool)

        def reset(self, seed: int | None = None, **row: Any) -> Blocks:
            if seed is None:
                raise ValueError("The data set needs a column `seed`, so that a group shares its instance.")
            return _told(self._seat.reset(seed))

        def get_reward(self) -> float:
            return sum(turn.shaped_reward for turn in self._seat.turn.trail())

    tools = {tool["function"]["name"]: _method(**tool["function"]) for tool in pool.chat.tools}
    factory = _Factory(task_id.replace("/", "_"), (Environment,), tools)
    factory._made_by = made_by
    return factory


def _told(turn: Turn) -> Blocks:
    """The turn's content. An ASCII view is a string, since text models' chat templates cannot take a list."""
    return blocks(turn) if turn.view.is_picture else "\n".join(part["text"] for part in blocks(turn))


def _method(name: str, description: str, parameters: dict[str, Any]) -> Callable[..., Awaitable[Blocks]]:
    """Builds the method for one tool. Transformers reads the tool's schema from its signature and docstring."""

    async def call(self: Any, /, **arguments: Any) -> Blocks:
        return _told(await self._seat.step(json.dumps({"name": name, "arguments": arguments})))

    fields = parameters["properties"]
    hints = {field: _TYPES[schema["type"]] for field, schema in fields.items()}
    lines = [f"    {field}: {_bounds(schema.get('items', schema))}" for field, schema in fields.items()]
    call.__name__, call.__annotations__ = name, hints
    call.__doc__ = "\n".join([description, "", "Args:", *lines]) if lines else description
    signature = [
        inspect.Parameter(field, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=hint)
        for field, hint in hints.items()
    ]
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    call.__signature__ = inspect.Signature([receiver, *signature])  # type: ignore[attr-defined]
    return call


def _bounds(schema: dict[str, Any]) -> str:
    return (
        f"From {schema['minimum']} to {schema['maximum']}." if {"minimum", "maximum"} <= schema.keys() else "A number."
    )
