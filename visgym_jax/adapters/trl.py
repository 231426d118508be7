"""For the `environment_factory` of TRL's trainers, which offer each public method of a class as a tool."""

import copyreg
import functools
import inspect
from collections.abc import Callable
from typing import Any

from visgym_jax.adapters.seat import Seat, blocks
from visgym_jax.chat.referee import Referee
from visgym_jax.chat.tools import call_text, plain_tools, with_tools
from visgym_jax.chat.turns import Turn, as_text
from visgym_jax.host.rows import read_row

_TYPES = {"integer": int, "number": float, "array": list[int]}


class Blocks(list[dict[str, Any]]):
    """A turn's picture and text."""

    def __str__(self) -> str:
        raise TypeError(
            "This trainer turns a tool's result into text, as AsyncGRPOTrainer does, so the model would never see its "
            "picture. Use GRPOTrainer, or view='ascii'."
        )


class _Factory(type):
    """The metaclass of the classes that `environment_factory` makes. Each is pickled as the call that made it."""

    _made_by: Callable[[], Any]


copyreg.pickle(_Factory, lambda factory: (factory._made_by, ()))


def environment_factory(task_id: str, /, **options: Any) -> type:
    """A class of environments, each of which plays the episodes of the data set's rows. Keywords are `TextBatch`'s.

    An episode's reward is the sum of its turns' `shaped_reward`, which by default is 1 for a win and else 0.
    """
    if not isinstance(task_id, str):
        raise ValueError(
            "Each task has its own tools, and so its own factory. Give TRL a dictionary of factories, and the data set "
            "a column `environment` that chooses among them."
        )
    referee = Referee(task_id, **options)
    if referee.protocol.system is not None:
        raise ValueError("TRL takes the system message from the data set's column `prompt`. Put `system` there.")
    referee.protocol, tools = with_tools(referee.protocol), plain_tools(referee.envs[task_id])

    class Environment:
        def __init__(self) -> None:
            self._seat = Seat(referee)

        def reset(self, seed: int | None = None, **columns: Any) -> Blocks | str:
            row = read_row(columns | {"seed": seed}, other_columns=True)
            if row.options and plain_tools(referee.menu.driver(row).env) != tools:
                raise ValueError(f"The options {row.options} change the tools, so they need a factory of their own.")
            return _told(self._seat.reset(row))

        def get_reward(self) -> float:
            # TRL ends a rollout at the first reply that has no call, and does not pass that reply on.
            return self._seat.earned - referee.menu.pay.format_penalty * (not self._seat.turn.done)

    methods = {tool["function"]["name"]: _method(**tool["function"]) for tool in tools}
    factory = _Factory(task_id.replace("/", "_"), (Environment,), methods)
    factory._made_by = functools.partial(environment_factory, task_id, **options)
    return factory


def _told(turn: Turn) -> Blocks | str:
    return Blocks(blocks(turn)) if turn.view.is_picture else as_text(turn.told)


def _method(name: str, description: str, parameters: dict[str, Any]) -> Callable[..., Blocks | str]:
    """Builds the method for one tool. Transformers reads the tool's schema from its signature and docstring."""

    def call(self: Any, /, **arguments: Any) -> Blocks | str:
        return _told(self._seat.step(call_text(name, arguments)))

    fields = parameters["properties"]
    hints = {field: _TYPES[schema["type"]] for field, schema in fields.items()}
    lines = [f"    {field}: {schema['description']}" for field, schema in fields.items()]
    call.__name__, call.__annotations__ = name, hints
    call.__doc__ = "\n".join([description, "", "Args:", *lines]) if lines else description
    signature = [
        inspect.Parameter(field, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=hint)
        for field, hint in hints.items()
    ]
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    call.__signature__ = inspect.Signature([receiver, *signature])  # type: ignore[attr-defined]
    return call
