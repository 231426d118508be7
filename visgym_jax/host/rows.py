"""How a row of a data set chooses its episode. Every interface that is driven from Python reads it here."""

import difflib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from visgym_jax.host.instances import seed_words
from visgym_jax.registry import option_names, task_ids
from visgym_jax.support.validation import convert_options, require_known


class Row(Struct, frozen=True, kw_only=True):
    """What is None, the interface chooses."""

    task: str | None = None
    seed: int | None = None
    difficulty: Annotated[float, Meta(ge=0, le=1)] | None = None
    split: Literal["train", "test", "both"] | None = None
    options: dict[str, Any] | None = None
    init_state: Any = None  # The task checks it. With one, the seed chooses nothing.

    def __post_init__(self) -> None:
        if self.seed is not None:
            seed_words(self.seed)
        if self.init_state is not None and self.difficulty is not None:
            raise ValueError("An init_state fixes its instance, so it takes no difficulty.")
        if self.split and "split" in (self.options or ()):
            raise ValueError("Give the split once: by itself, or among the options.")

    @property
    def changes(self) -> dict[str, Any]:
        """The options of `make` that the row sets."""
        split = {"split": None if self.split == "both" else self.split} if self.split else {}
        return (self.options or {}) | split


FIELDS = Row.__struct_fields__


def read_row(given: Mapping[str, Any], *, other_columns: bool = False) -> Row:
    """With `other_columns`, those that are clearly not meant for us are passed over, such as a trainer's `prompt`.

    A table fills its gaps with None, so None is the same as leaving a field, or an entry of `options`, out. `options`
    and `init_state` may be JSON text, which has no such gaps.
    """
    if not isinstance(given, Mapping):
        raise ValueError(f"A row is a dictionary with some of {', '.join(FIELDS)}, not a {type(given).__name__}.")
    fields = {name: value for name, value in given.items() if value is not None}
    for name in fields.keys() - FIELDS:
        if any(name in option_names(task_id) for task_id in task_ids()):
            raise ValueError(f"{name} is an option of a task. Put it in the row's `options`.")
        if not other_columns or difflib.get_close_matches(str(name), FIELDS, cutoff=0.85):
            require_known("field of a row", [name], FIELDS)
    if isinstance(options := fields.get("options"), Mapping):
        fields["options"] = {name: value for name, value in options.items() if value is not None}
    for name in ("options", "init_state"):
        if isinstance(fields.get(name), str):
            try:
                fields[name] = json.loads(fields[name])
            except (ValueError, RecursionError) as error:
                raise ValueError(f"A row's {name} is a dictionary, or one as JSON text: {error}") from None
    init_state = fields.pop("init_state", None)  # It is passed on as it is, since it may hold anything.
    row = convert_options({x: fields[x] for x in FIELDS if x in fields}, Row, "Invalid row: ")
    return row if init_state is None else Row(**structs.asdict(row) | {"init_state": init_state})
