"""Put the irregular pieces of a board, parked round it, back so that they cover it.

Cells are (row, col) from the board's top left. A piece's anchor is the leftmost cell of its top row.
"""

import dataclasses
import functools
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, Int8, Int16, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty, between
from visgym_jax.tasks.generators.patches import EMPTY, OFF_BOARD, cut
from visgym_jax.tasks.sizes import Size, SizedTask, extent, within

Side = Annotated[int, Meta(ge=1, le=16)]
Cell = tuple[int, int]
Anchors = Int16[Array, "pieces 2"]


class Patches(NamedTuple):
    tiling: Int8[Array, "rows cols"]  # Each cell's piece in the tiling that was cut, or OFF_BOARD.
    homes: Anchors  # The anchors in that tiling,
    parking: Anchors  # when parked,
    anchors: Anchors  # and now.
    grid: Int8[Array, "rows cols"]  # The piece now on each cell, or EMPTY, or OFF_BOARD.

    @property
    def parked(self) -> Bool[Array, " pieces"]:
        return (self.anchors == self.parking).all(axis=-1)

    def cells(self, anchors: Anchors) -> Int16[Array, "rows cols 2"]:
        """Where each cell of the tiling lies when the pieces have these anchors."""
        return (anchors - self.homes)[self.tiling] + np.moveaxis(np.indices(self.tiling.shape, np.int16), 0, -1)


@dataclasses.dataclass(frozen=True)
class _Stored:
    patches: list[list[Cell]]
    patch_anchor: list[Cell] | None = None
    parking_slot: list[Cell] | None = None
    current_state: list[Cell] | None = None


@dataclasses.dataclass(frozen=True)
class PatchReassembly(SizedTask[Patches]):
    grid_size: tuple[Side, Side] = (5, 5)
    num_patches: Annotated[int, Meta(ge=1, le=64)] = 5

    reasons = ("does_not_fit", "not_on_board")

    def __post_init__(self) -> None:
        self.require_sizes(least=2)
        rows, cols = (min(side, self.min_size or side) for side in self.grid_size)
        if self.num_patches > rows * cols:
            raise ValueError(f"a board of {(rows, cols)} has too few cells for num_patches={self.num_patches}")

    def size_of(self, state: Patches) -> Size:
        return self.grid_size if self.min_size is None else extent(state.tiling != OFF_BOARD)

    @property
    def moves(self) -> list[ActionSpec]:
        piece, (rows, cols) = Argument("piece", 0, self.num_patches - 1), self.grid_size
        place = ActionSpec("place", (piece, Argument("row", 0, rows - 1), Argument("col", 0, cols - 1)))
        return [place, ActionSpec("remove", (piece,))]

    @property
    def largest(self) -> Size:
        return self.grid_size

    def generate(self, key: PRNGKeyArray) -> Patches:
        return self.generate_sized(key, self.grid_size)

    def generate_sized(self, key: PRNGKeyArray, size: Size) -> Patches:
        tiling = cut(within(size, self.grid_size), self.num_patches, Draws.from_key(key).seed, self.kernels)
        return _all_parked(self.num_patches, tiling, size)

    def ease(self, state: Patches, difficulty: Difficulty, key: PRNGKeyArray) -> Patches:
        """Some pieces are in their places already."""
        draws, count = Draws.from_key(key), self.num_patches
        placed = draws.permutation(count) >= between(1, count, difficulty, draws)
        anchors = jnp.where(placed[:, None], state.homes, state.parking)
        return state._replace(anchors=anchors, grid=jnp.where(placed[state.tiling], state.tiling, EMPTY))

    def apply(self, state: Patches, action: Action) -> tuple[Patches, Array]:
        piece, placing = action.args[0].astype(jnp.int8), action.name == 0
        anchor = jnp.where(placing, action.args[1:].astype(jnp.int16), state.parking[piece])
        shape = state.tiling == piece
        covered = placing & _shifted(shape, anchor - state.homes[piece])
        others = jnp.where(state.grid == piece, EMPTY, state.grid)
        fits = (covered & (others == EMPTY)).sum() == shape.sum()
        anchors = jnp.where((np.arange(self.num_patches) == piece)[:, None], anchor, state.anchors)
        reason = jnp.where(placing, jnp.where(fits, 0, 1), jnp.where(state.parked[piece], 2, 0))
        return state._replace(anchors=anchors, grid=jnp.where(covered, piece, others)), reason

    def solved(self, state: Patches) -> Bool[Array, ""]:
        return ~state.parked.any()

    def observe(self, state: Patches) -> dict[str, Array]:
        """`shapes[k]` has piece k's anchor at (0, cols - 1), which hides where in the tiling it came from."""
        rows, cols = self.grid_size
        at_origin = state.cells(jnp.zeros_like(state.homes))
        shapes = jnp.zeros((self.num_patches, rows, 2 * cols - 1), bool)
        shapes = shapes.at[state.tiling, at_origin[..., 0], at_origin[..., 1] + cols - 1].set(
            True, mode="drop", wrap_negative_indices=False
        )
        return {"grid": state.grid, "shapes": shapes, "anchors": state.anchors}

    def identity(self, state: Patches) -> tuple[Any, Any]:
        """The boundaries between pieces, so that no tiling is in both splits under different numberings."""
        pairs = (state.tiling[1:], state.tiling[:-1]), (state.tiling[:, 1:], state.tiling[:, :-1])
        down, across = (self.as_if_alone(later != earlier, later != OFF_BOARD) for later, earlier in pairs)
        return down, across

    def load(self, init_state: dict[str, Any]) -> Patches:
        stored = convert(init_state, _Stored)
        if len(stored.patches) != self.num_patches or not all(stored.patches):
            raise ValueError(f"patches must list the cells of {self.num_patches} pieces, as num_patches says")
        covered, size = sorted(cell for cells in stored.patches for cell in cells), self.grid_size
        if self.min_size:
            size = max(1, min(size[0], covered[-1][0] + 1)), max(1, min(size[1], covered[-1][1] + 1))
        if covered != list(np.ndindex(size)):
            raise ValueError(f"patches must cover each cell of the board of {size} exactly once")
        tiling = np.full(self.grid_size, OFF_BOARD, np.int8)
        for piece, cells in enumerate(stored.patches):
            tiling[tuple(np.transpose(cells))] = piece

        state = _all_parked(self.num_patches, tiling, size)
        homes, parking = ([(row, col) for row, col in anchors.tolist()] for anchors in (state.homes, state.parking))
        for name, given, derived in (
            ("patch_anchor", stored.patch_anchor, homes),
            ("parking_slot", stored.parking_slot, parking),
        ):
            if given not in (None, derived):
                raise ValueError(f"{name} does not go with patches, which give {derived}")
        anchors = parking if stored.current_state is None else stored.current_state
        if len(anchors) != self.num_patches:
            raise ValueError(f"current_state must list {self.num_patches} anchors")

        grid = np.minimum(tiling, EMPTY)
        for piece, (anchor, home) in enumerate(zip(anchors, homes, strict=True)):
            for row, col in stored.patches[piece] if anchor != parking[piece] else ():
                row, col = row + anchor[0] - home[0], col + anchor[1] - home[1]
                if not (0 <= row < grid.shape[0] and 0 <= col < grid.shape[1]) or grid[row, col] != EMPTY:
                    raise ValueError(f"in current_state, piece {piece} is not parked and does not fit at {anchor}")
                grid[row, col] = piece
        return state._replace(anchors=jnp.array(anchors), grid=jnp.asarray(grid))

    def dump(self, state: Patches) -> dict[str, Any]:
        patches: Any = [np.argwhere(state.tiling == piece).tolist() for piece in range(self.num_patches)]
        return vars(_Stored(patches, state.homes.tolist(), state.parking.tolist(), state.anchors.tolist()))

    def progress(self, state: Patches) -> dict[str, Any]:
        return {"anchors": state.anchors.tolist(), "grid": state.grid.tolist()}

    def info(self, state: Patches) -> dict[str, Any]:
        return {
            "proportion_filled": float((state.grid[state.grid != OFF_BOARD] != EMPTY).mean()),
            "current_state": state.anchors.tolist(),
        }


@functools.partial(jax.jit, static_argnums=0)
def _all_parked(pieces: int, tiling: Int8[Array, "rows cols"], size: Size) -> Patches:
    """Piece k is parked on side k mod 4 (top, right, bottom, left), after those already there."""
    (rows, cols), piece = tiling.shape, np.arange(pieces)
    masks = tiling.ravel() == piece[:, None]
    cell = np.arange(rows * cols, dtype=np.int16)

    def span(values: np.ndarray) -> tuple[Array, Array]:
        return jnp.where(masks, values, rows * cols).min(axis=1), jnp.where(masks, values, 0).max(axis=1)

    (first, last), (left, right) = span(cell), span(cell % cols)
    homes = jnp.stack(jnp.divmod(first, cols), axis=1)
    height, width = last // cols - first // cols + 1, right - left + 1

    side = piece % 4
    room = jnp.where(side % 2 == 0, width, height) + np.array([2, 1, 1, 2])[side]
    cursor = jnp.where((side[:, None] == side) & (piece[:, None] > piece), room, 0).sum(axis=1)
    box_row = jnp.select([side == 0, side == 2], [-1 - height, size[0] + 1], cursor)
    box_col = jnp.select([side == 1, side == 3], [size[1] + 1, -1 - width], cursor)
    parking = jnp.stack([box_row, box_col + homes[:, 1] - left], axis=1).astype(jnp.int16)
    return Patches(tiling, homes, parking, parking, jnp.minimum(tiling, EMPTY))


def _shifted(mask: Bool[Array, "rows cols"], shift: Int[Array, " 2"]) -> Bool[Array, "rows cols"]:
    """Shifts the mask down and right by `shift`, with each row as a bit mask. Cells that leave the board are lost."""
    rows, cols = mask.shape
    lines = (mask << np.arange(cols, dtype=np.int32)).sum(axis=1, dtype=jnp.int32)
    down, right = shift.astype(jnp.int32)
    lines = lax.dynamic_slice_in_dim(jnp.pad(lines, rows), rows - down, rows)
    lines = lines << jnp.maximum(right, 0) >> jnp.maximum(-right, 0)
    return lines[:, None] >> np.arange(cols, dtype=np.int32) & 1 == 1
