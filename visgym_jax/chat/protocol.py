"""The settings (knobs) of a conversation, and the templates that surround the task's own text."""

import functools
from string import Template
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from visgym_jax.text.replies import Reader
from visgym_jax.validation import require_known

_TEMPLATES = {
    "instructions": ("$instructions", ("instructions", "task", "max_steps")),
    "step": ("Step $number. Steps left after this one: $remaining.", ("number", "remaining")),
    "feedback": ("Result of your last action: $feedback", ("feedback", "outcome")),
    "reasoning": ("First reason inside <think> and </think>. Then give the action inside <answer> and </answer>.", ()),
    "goal": ("What follows is how the task looks once it is solved.", ()),
}
"""For each template: its default text, and the variables that it may use."""


class Protocol(Struct, frozen=True, kw_only=True, dict=True):
    """How a conversation is conducted. The defaults are the paper's, except for `reader`."""

    history: Annotated[int, Meta(ge=1)] | None = None  # Turns in a request, the present one included. None is all.
    view: Literal["picture", "ascii"] = "picture"
    feedback: bool = True
    goal: bool = False
    reasoning: bool = False
    repeat_instructions: bool = False
    reader: Reader = "tolerant"
    picture_size: Annotated[int, Meta(ge=16)] = 336  # The longer side, at most.
    templates: dict[str, str] = {}

    def __post_init__(self) -> None:
        require_known("template", self.templates, list(_TEMPLATES))
        for name, template in self._templates.items():
            if not template.is_valid():
                raise ValueError(f"the template {name!r} has a $ that begins no name; write $$ for a dollar sign")
            require_known(f"name in the template {name!r}:", template.get_identifiers(), _TEMPLATES[name][1])

    @functools.cached_property
    def _templates(self) -> dict[str, Template]:
        return {name: Template(self.templates.get(name, default)) for name, (default, _) in _TEMPLATES.items()}

    @property
    def knobs(self) -> dict[str, Any]:
        return structs.asdict(self)

    def say(self, template: str, **values: object) -> str:
        return self._templates[template].substitute(values)


KNOBS = Protocol.__struct_fields__
