"""Put the shuffled rectangular pieces of a photo back in order. Cells are numbered row by row."""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.data.photos import PhotoFit
from visgym_jax.runtime.draws import Draws
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.permutations import Order, inverse, partly_sorted, read_order, rearrange, reorder_spec
from visgym_jax.tasks.photos import PhotoTask
from visgym_jax.validation import convert

Side = Annotated[int, Meta(ge=1, le=16)]


class Pieces(NamedTuple):
    photo: Int32[Array, ""]
    current: Order  # The id of the piece in each cell.
    target: Order  # The id of the piece that belongs in each cell.

    @property
    def parts(self) -> Order:
        """For each cell, the cell in which its piece belongs."""
        return inverse(self.target)[self.current]


@dataclasses.dataclass(frozen=True)
class _Stored:
    image_name: str
    current_state: list[int]
    target_state: list[int]


@dataclasses.dataclass(frozen=True)
class Jigsaw(PhotoTask[Pieces]):
    num_rows: Side = 2
    num_cols: Side = 2
    border_width: Annotated[int, Meta(ge=0, le=32)] = 1

    def __post_init__(self) -> None:
        if self.num_pieces < 2:
            raise ValueError("num_rows x num_cols must be at least 2")

    @property
    def num_pieces(self) -> int:
        return self.num_rows * self.num_cols

    @property
    def fit(self) -> PhotoFit:
        # Letterboxing would give away the edge pieces, and stretching would distort the photo.
        return PhotoFit(framing="crop", distinct_pieces=(self.num_rows, self.num_cols))

    @property
    def moves(self) -> list[ActionSpec]:
        sides = (("row", self.num_rows), ("col", self.num_cols))
        cells = tuple(Argument(f"{axis}_{cell}", 0, size - 1) for cell in (1, 2) for axis, size in sides)
        return [ActionSpec("swap", cells, shape=(2, 2)), reorder_spec(self.num_pieces, first=0)]

    def generate(self, key: PRNGKeyArray) -> Pieces:
        draws = Draws.from_key(key)
        current, target = jnp.arange(self.num_pieces, dtype=jnp.int16), draws.permutation(self.num_pieces)
        return Pieces(self.bank.choose(draws), current, target.astype(jnp.int16))

    def admits(self, state: Pieces) -> Bool[Array, ""]:
        return ~self.solved(state)

    def ease(self, state: Pieces, difficulty: Difficulty, key: PRNGKeyArray) -> Pieces:
        """Leaves fewer pieces shuffled."""
        return state._replace(target=partly_sorted(state.target, difficulty, key))

    def apply(self, state: Pieces, action: Action) -> tuple[Pieces, int]:
        rows, cols = action.args[:4].astype(jnp.int32).reshape(2, 2).T
        return state._replace(current=rearrange(state.current, action, rows * self.num_cols + cols, first=0)), 0

    def solved(self, state: Pieces) -> Bool[Array, ""]:
        return (state.current == state.target).all()

    def load(self, init_state: dict[str, Any]) -> Pieces:
        stored = convert(init_state, _Stored)
        current = read_order("current_state", stored.current_state, self.num_pieces)
        target = read_order("target_state", stored.target_state, self.num_pieces)
        return Pieces(self.find_photo(stored.image_name)[0], current, target)

    def dump(self, state: Pieces) -> dict[str, Any]:
        return vars(_Stored(self.item_name(state), state.current.tolist(), state.target.tolist()))

    def progress(self, state: Pieces) -> dict[str, Any]:
        return {"order": state.current.tolist()}

    def info(self, state: Pieces) -> dict[str, Any]:
        return {
            "proportion_matched": float((state.current == state.target).mean()),
            "current_state": state.current.tolist(),
            "target_state": state.target.tolist(),
            "unshuffled_image": self.bank.resident("pixels", state.photo).copy(),
        }
