"""The settings (knobs) of a conversation."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from visgym_jax.support.validation import convert_options
from visgym_jax.text.replies import Reader


class Protocol(Struct, frozen=True, kw_only=True):
    """How a conversation is conducted. The defaults are the paper's, except for `reader`."""

    history: Annotated[int, Meta(ge=1)] | None = None  # Turns in a request, the present one included. None is all.
    view: Literal["picture", "ascii", "none"] = "picture"
    feedback: bool = True
    goal: bool = False
    reasoning: bool = False
    repeat_instructions: bool = False
    reader: Reader = "tolerant"
    picture_size: Annotated[int, Meta(ge=16)] = 336  # The longer side, at most.
    templates: dict[str, str | dict[str, str]] = {}  # A dictionary among them is for the task that it is named after.
    system: str | None = None

    def __post_init__(self) -> None:
        if self.goal and self.view == "none":
            raise ValueError("with the view none there is no way to show the goal")

    @property
    def knobs(self) -> dict[str, Any]:
        return structs.asdict(self)


KNOBS = Protocol.__struct_fields__


def take_knobs(options: dict[str, Any]) -> Protocol:
    """Removes the knobs from `options`, and reads them."""
    knobs = {name: options.pop(name) for name in KNOBS if name in options}
    return convert_options(knobs, Protocol, "Invalid chat option: ")
