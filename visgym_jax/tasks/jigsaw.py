"""Put the shuffled rectangular pieces of a photo back in order. Cells are numbered row by row."""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.data.photos import PhotoFit
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.permutations import (
    Order,
    inverse,
    partly_sorted,
    read_order,
    rearrange,
    reorder_spec,
    shuffling_only,
)
from visgym_jax.tasks.photos import PhotoTask
from visgym_jax.tasks.sizes import Size, SizedTask, within

Side = Annotated[int, Meta(ge=1, le=16)]


class Pieces(NamedTuple):
    photo: Int32[Array, ""]
    current: Order  # The id of the piece in each cell.
    target: Order  # The id of the piece that belongs in each cell.
    size: Int32[Array, " 2"] | None = None  # With `min_size`. The cells beyond it are empty, and count as solved.

    @property
    def parts(self) -> Order:
        """For each cell, the cell in which its piece belongs."""
        return inverse(self.target)[self.current]


@dataclasses.dataclass(frozen=True)
class _Stored:
    image_name: str
    current_state: list[int]
    target_state: list[int]
    size: tuple[Side, Side] | None = None


@dataclasses.dataclass(frozen=True)
class Jigsaw(PhotoTask[Pieces], SizedTask[Pieces]):
    num_rows: Side = 2
    num_cols: Side = 2
    border_width: Annotated[int, Meta(ge=0, le=32)] = 1

    def __post_init__(self) -> None:
        if self.num_pieces < 2:
            raise ValueError("num_rows x num_cols must be at least 2")
        self.require_sizes(least=2)

    @property
    def reasons(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("empty_cell",) if self.min_size else ()

    @property
    def largest(self) -> Size:
        return self.num_rows, self.num_cols

    def size_of(self, state: Pieces) -> Size:
        return self.largest if state.size is None else (state.size[0], state.size[1])

    def is_filled(self, state: Pieces) -> Bool[Array, " pieces"]:
        return within(self.size_of(state), self.largest).ravel()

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
        size = jnp.array(self.largest, jnp.int32) if self.min_size else None
        return Pieces(self.bank.choose(draws), current, target.astype(jnp.int16), size)

    def generate_sized(self, key: PRNGKeyArray, size: Size) -> Pieces:
        state = self.generate(key)._replace(size=jnp.stack(size))
        return state._replace(target=shuffling_only(state.target, self.is_filled(state)))

    def admits(self, state: Pieces) -> Bool[Array, ""]:
        return ~self.solved(state)

    def ease(self, state: Pieces, difficulty: Difficulty, key: PRNGKeyArray) -> Pieces:
        """Leaves fewer pieces shuffled."""
        return state._replace(target=partly_sorted(state.target, difficulty, key))

    def apply(self, state: Pieces, action: Action) -> tuple[Pieces, Any]:
        rows, cols = action.args[:4].astype(jnp.int32).reshape(2, 2).T
        current = rearrange(state.current, action, rows * self.num_cols + cols, first=0)
        moves_an_empty_cell = ((current != state.current) & ~self.is_filled(state)).any()
        return state._replace(current=current), moves_an_empty_cell.astype(jnp.int32) if self.min_size else 0

    def solved(self, state: Pieces) -> Bool[Array, ""]:
        return (state.current == state.target).all()

    def load(self, init_state: dict[str, Any]) -> Pieces:
        stored = convert(init_state, _Stored)
        current = read_order("current_state", stored.current_state, self.num_pieces)
        target = read_order("target_state", stored.target_state, self.num_pieces)
        size = stored.size or self.largest
        if size != self.largest and not (self.min_size and np.less_equal(size, self.largest).all()):
            raise ValueError(f"size is {list(size)}, which needs min_size, and at least as many rows and columns")
        empty = np.flatnonzero(~within(size, self.largest))
        if (current[empty] != target[empty]).any():
            raise ValueError("current_state and target_state must agree in the cells beyond size")
        return Pieces(
            self.find_photo(stored.image_name)[0], current, target, jnp.array(size) if self.min_size else None
        )

    def dump(self, state: Pieces) -> dict[str, Any]:
        orders = {"current_state": state.current.tolist(), "target_state": state.target.tolist()}
        size = {} if state.size is None else {"size": state.size.tolist()}
        return {"image_name": self.item_name(state), **orders, **size}

    def progress(self, state: Pieces) -> dict[str, Any]:
        return {"order": state.current.tolist()}

    def info(self, state: Pieces) -> dict[str, Any]:
        matches = (state.current == state.target)[self.is_filled(state)]
        return {
            "proportion_matched": int(matches.sum()) / len(matches),
            "current_state": state.current.tolist(),
            "target_state": state.target.tolist(),
            "unshuffled_image": self.bank.resident("pixels", state.photo).copy(),
        }
