"""A task in words. A subclass says what is particular to its task, and this class puts that together."""

import abc
import dataclasses
import re
import reprlib
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import numpy as np

from visgym_jax.core.actions import Action, require_actions
from visgym_jax.core.env import Env
from visgym_jax.core.episode import Outcome, State, Step
from visgym_jax.core.interfaces import Move, Task
from visgym_jax.runtime.entries import entry
from visgym_jax.text import literals, payloads

S = TypeVar("S")
T = TypeVar("T", bound=Task[Any])


class Usage(NamedTuple):
    """How the prompt explains one kind of action."""

    meaning: str  #: What the action does, in terms of its arguments' names.
    example: Sequence[float] = ()  #: The arguments of a well-formed example.


_STOP = {"stop": Usage("End the episode and have the result judged. Nothing else wins it.")}


@dataclasses.dataclass(frozen=True)
class Narrator(abc.ABC, Generic[T, S]):
    """`env.text`. Everything here runs on the host, for one episode."""

    env: Env

    has_ascii: ClassVar[bool] = False
    """Whether `characters` is defined."""

    @property
    def task(self) -> T:
        """The rules, with their options and data."""
        return self.env.task  # type: ignore[return-value]

    @abc.abstractmethod
    def introduction(self, state: S, ascii: bool) -> str:
        """What the player sees, in the picture or in the ASCII view, and what wins."""

    @abc.abstractmethod
    def usage(self) -> dict[str, Usage]:
        """An entry for each action but the stop."""

    def objection(self, reason: str, *args: Any) -> str:
        """Why the action with these arguments was illegal."""
        return f"That is not allowed now: {reason.replace('_', ' ')}."

    def characters(self, state: S) -> str:
        """The ASCII view."""
        raise NotImplementedError

    @entry
    def prompt(self, state: State, *, ascii: bool = False) -> str:
        """The instructions, for a player who sees the picture or the ASCII view."""
        self.env.layout.require(state)
        if ascii:
            self.require_ascii()
        usage = self.usage() | _STOP
        lines = [self.introduction(jax.device_get(state.task), ascii), "", "Actions:"]
        for spec in self.env.actions:
            meaning, example = usage[spec.name]
            sample = f" Example: {literals.write(spec, example)}" if spec.args else ""
            lines.append(f"- {literals.form(spec)}: {meaning}{sample}")
        closing = "Give exactly one action per reply, written as a Python tuple in one of these forms."
        return "\n".join([*lines, "", f"{closing} Every reply uses up a step, the stop included."])

    def tools(self) -> list[dict[str, Any]]:
        """The actions as OpenAI's function tools."""
        usage = self.usage() | _STOP
        functions = [
            {"name": spec.name, "description": usage[spec.name].meaning, "parameters": payloads.schema(spec)}
            for spec in self.env.actions
        ]
        return [{"type": "function", "function": function} for function in functions]

    @entry
    def ascii(self, state: State) -> str:
        """The state as characters."""
        self.require_ascii()
        self.env.layout.require(state)
        return self.characters(jax.device_get(state.task))

    def require_ascii(self) -> None:
        if not self.has_ascii:
            raise ValueError(
                f"{self.env.id} has no ASCII view. Use its picture: view='picture' or render_mode='rgb_array'."
            )

    def parse(self, text: str) -> Action:
        """The action that `text` is: exactly one literal tuple `(name, payload)` of up to 10,000 characters.

        Anything else gives an action that `env.step` refuses. It never raises, and never evaluates the text.
        """
        return literals.to_action(self.env.actions, literals.read_pair(text))

    def format(self, action: Action | Move) -> str:
        """The text of an action, or of an entry of `env.solve`."""
        actions = self.env.actions
        if not isinstance(action, Action):
            return literals.write(actions[actions.find(action[0])], action[1:])
        require_actions(action, actions.width)
        if not 0 <= int(action.name) < len(actions):
            raise ValueError(f"{self.env.id} has no action number {int(action.name)}.")
        # Through `str`, a float32 gives the shortest decimal that reads back as itself.
        return literals.write(actions[int(action.name)], [float(str(x)) for x in np.asarray(action.args)])

    def result(self, text: str, step: Step) -> tuple[str, str | None, str]:
        """The outcome, the reason and the feedback, in words."""
        return Outcome(int(step.outcome)).name.lower(), self.env.reasons[step.reason], self.feedback(text, step)

    def feedback(self, text: str, step: Step) -> str:
        """What the player is told after sending `text`. It never says how near the goal is."""
        outcome = Outcome(int(step.outcome))
        if outcome is Outcome.OK:
            return "The action was carried out."
        if outcome is Outcome.FINISHED:
            return "The episode is already over."
        if (pair := literals.read_pair(text)) is None:
            return "That could not be read as an action. Write one tuple of two items: (name, arguments)."
        actions, (name, payload) = self.env.actions, pair
        if outcome is Outcome.UNKNOWN_ACTION:
            return f"There is no action {_quoted(name)}. The actions are: {', '.join(actions.names)}."
        spec = actions[actions.find(name)]
        if outcome is Outcome.ILLEGAL:
            return self.objection(str(self.env.reasons[int(step.reason)]), *literals.read_payload(spec, payload) or ())

        kinds = {int: "a whole number", float: "a number"}
        rules = [
            f"{arg.name} is {kinds[arg.kind]}" + (f" from {arg.low:g} to {arg.high:g}" if np.isfinite(arg.high) else "")
            for arg in spec.args
            if arg.low < arg.high
        ]
        if spec.permutation:
            rules = [f"the list holds each of {spec.args[0].low:g} to {spec.args[0].high:g} once"]
        form = literals.form(spec) + (f", where {'; '.join(rules)}" if rules else "")
        return f"{name!r} does not take {_quoted(payload)}. Write {form}."


_HARMLESS = str.maketrans("<>◁▷", "\u2039\u203a\u2039\u203a")


def _quoted(value: object) -> str:
    """The player's text, shortened and escaped so that no tokeniser finds a special token or image mark in it."""
    try:
        return re.sub(r"\[(?=[A-Za-z/])", "[ ", reprlib.repr(value)).translate(_HARMLESS)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "that"
