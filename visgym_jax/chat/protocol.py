"""The settings (knobs) of a conversation."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from visgym_jax.support.validation import convert_options
from visgym_jax.text.replies import Reader


class Protocol(Struct, frozen=True, kw_only=True):
    """The knobs: what a model is shown, and how its replies are read. All but `reader` default to the paper's."""

    #: The turns in a request, the present one included. None is all. The earliest of them carries the instructions and
    #: no feedback, so with 1 the model sees no feedback.
    history: Annotated[int, Meta(ge=1)] | None = None
    #: `"ascii"` replaces the picture with text, in `maze_2d`, `sliding_block`, `patch_reassembly` and
    #: `matchstick_equation`. `"none"` leaves it out and changes no word, as a control.
    view: Literal["picture", "ascii", "none"] = "picture"
    feedback: bool = True  #: Tells the model the result of each action.
    goal: bool = False  #: Shows the solved task after the instructions.
    reasoning: bool = False  #: Asks for `<think>` and `<answer>` tags.
    repeat_instructions: bool = False  #: Repeats the instructions in every turn.
    reader: Reader = "tolerant"  #: How the action is found in a reply. `"strict"` is the reference's rule.
    #: Pictures are shrunk so that their longer side has at most this many pixels.
    picture_size: Annotated[int, Meta(ge=16)] = 336
    #: Your own wording, by the template's name. A dictionary among them is for the task that it is named after.
    templates: dict[str, str | dict[str, str]] = {}
    system: str | None = None  #: A system message, which leads every request.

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
