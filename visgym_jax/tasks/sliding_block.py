"""Slide ten numbered blocks on a 5 x 4 board until each stands where a target board shows it.

Cells are numbered row by row, and a set of cells is a 20-bit mask. Block ids count from 1, block indices from 0.
"""

import dataclasses
import functools
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, Int8, Int32, PRNGKeyArray, UInt32
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.draws import Draws
from visgym_jax.core.interfaces import Task
from visgym_jax.kernels.dispatch import dispatch
from visgym_jax.validation import convert

ROWS, COLS = 5, 4
SIZES = ((2, 2), (1, 2), *[(2, 1)] * 4, *[(1, 1)] * 4)
COLOURS = ("red", "green", *["blue"] * 4, *["yellow"] * 4)
START = np.array([1, 9, 0, 3, 8, 11, 16, 19, 13, 14], np.int8)

SHAPES = np.array([sum(1 << COLS * r + c for r in range(rows) for c in range(cols)) for rows, cols in SIZES], np.int32)
SHIFTS = np.array([-COLS, 1, COLS, -1], np.int8)  # Up, right, down, left.
EDGES = np.array([0x0000F, 0x88888, 0xF0000, 0x11111], np.int32)  # The cells from which each way leaves the board.

Corners = Int8[Array, " 10"]
"""Each block's top left cell."""


class Boards(NamedTuple):
    current: Corners
    target: Corners
    moves: Int32[Array, ""]  # Those carried out.


def legal_moves(corners: Any) -> Any:
    """Whether each of the 10 blocks can go each of the 4 ways. It takes and gives NumPy or JAX arrays."""
    masks = (SHAPES << corners.astype(jnp.int32))[:, None]
    moved = masks << np.maximum(SHIFTS, 0) >> np.maximum(-SHIFTS, 0)
    return (masks & EDGES | moved & (masks.sum(dtype=jnp.int32) - masks)) == 0


def slide(corners: Corners, move: Int[Array, ""]) -> Corners:
    """Makes move number 4 x block + way. A negative number moves nothing."""
    return corners + jnp.where(np.arange(10) == move >> 2, jnp.asarray(SHIFTS)[move & 3], 0)


def board_of(corners: Any) -> Any:
    """The id on each of the 5 x 4 cells, or 0. It takes and gives NumPy or JAX arrays."""
    covers = ((SHAPES << corners.astype(np.int32))[:, None] >> np.arange(ROWS * COLS, dtype=np.int32)) & 1
    return (covers * np.arange(1, 11, dtype=np.int32)[:, None]).sum(axis=0, dtype=np.int32).reshape(ROWS, COLS)


@dataclasses.dataclass(frozen=True)
class _StoredBlock:
    position: tuple[int, int]
    size: tuple[int, int] | None = None


@dataclasses.dataclass(frozen=True)
class _Stored:
    target_blocks: dict[int, _StoredBlock]
    current_blocks: dict[int, _StoredBlock]


@dataclasses.dataclass(frozen=True)
class SlidingBlock(Task[Boards]):
    num_shuffle_moves: Annotated[int, Meta(ge=0, le=10_000)] = 0

    reasons = ("blocked",)

    @property
    def moves(self) -> list[ActionSpec]:
        return [ActionSpec("move", (Argument("block", 0, 10), Argument("direction", 0, 3)))]

    @property
    def phases(self) -> tuple[int, int, int]:
        """The most moves in each phase of the shuffle."""
        count = self.num_shuffle_moves
        return count // 3, 2 * count // 3, min(count // 6, 10)

    def generate(self, key: PRNGKeyArray) -> Boards:
        """The start is always the same. The target is where three phases of legal moves lead."""
        from visgym_jax.tasks.sliding_block_numba import shuffle

        numba_body, result = functools.partial(shuffle, self.phases), jax.ShapeDtypeStruct(START.shape, START.dtype)
        target = dispatch(numba_body, self._shuffle, result, [Draws.from_key(key).seed], kernels=self.kernels)
        return Boards(jnp.asarray(START), target, jnp.int32(0))

    def _shuffle(self, seed: UInt32[Array, " 2"]) -> Corners:
        draws, (pushes, wanders, budget) = Draws(*seed), self.phases
        numbers = np.arange(40, dtype=np.int32)

        def push_large_block(step: Array, corners: Corners) -> Corners:
            own, legal = draws.fork(step), legal_moves(corners).ravel()
            way = own.integers(4)
            return slide(corners, jnp.where(legal[way], way, own.choice(legal)))

        def wander(step: Array, carry: tuple[Corners, Array]) -> tuple[Corners, Array]:
            corners, back = carry
            move = draws.fork(pushes + step).choice(legal_moves(corners).ravel() & (numbers != back))
            move = jnp.where(move < 0, back, move)
            return slide(corners, move), move ^ 2

        def dislodge(block: Array, carry: tuple[Corners, Array]) -> tuple[Corners, Array]:
            corners, left = carry
            ways = legal_moves(corners)[block]
            goes = (left > 0) & (corners == START)[block] & ways.any()
            return slide(corners, jnp.where(goes, 4 * block + ways.argmax(), -1)), left - goes

        target = lax.fori_loop(0, pushes, push_large_block, jnp.asarray(START))
        target, _ = lax.fori_loop(0, wanders, wander, (target, jnp.int32(-1)))
        return lax.fori_loop(0, 10, dislodge, (target, jnp.int32(budget)))[0]

    def apply(self, state: Boards, action: Action) -> tuple[Boards, Array]:
        block_id, way = action.args.astype(jnp.int32)
        blocked = (block_id == 0) | ~legal_moves(state.current)[block_id - 1, way]  # Id 0 names no block.
        moved = slide(state.current, 4 * (block_id - 1) + way)
        return state._replace(current=moved, moves=state.moves + 1), blocked.astype(jnp.int32)

    def solved(self, state: Boards) -> Bool[Array, ""]:
        return (state.current == state.target).all()

    def observe(self, state: Boards) -> dict[str, Array]:
        return {"board": board_of(state.current), "target": board_of(state.target)}

    def identity(self, state: Boards) -> Corners:
        return state.target

    def load(self, init_state: dict[str, Any]) -> Boards:
        stored = convert(init_state, _Stored)
        current, target = (_read_blocks(name, getattr(stored, name)) for name in ("current_blocks", "target_blocks"))
        return Boards(current, target, jnp.int32(0))

    def dump(self, state: Boards) -> dict[str, Any]:
        boards: dict[str, Any] = {
            "original_blocks": START,
            "target_blocks": state.target,
            "current_blocks": state.current,
        }
        return {name: _write_blocks(corners.tolist()) for name, corners in boards.items()}

    def progress(self, state: Boards) -> dict[str, Any]:
        return {"board": board_of(state.current).tolist(), "moves": int(state.moves)}

    def info(self, state: Boards) -> dict[str, Any]:
        blocks = {int(name): block for name, block in _write_blocks(state.current.tolist()).items()}
        boards = {"original_board": board_of(START), "target_board": board_of(state.target)}
        return {"moves": int(state.moves), "blocks": blocks, **boards}


def _write_blocks(corners: list[int]) -> dict[str, Any]:
    return {
        str(block + 1): {
            "size": list(SIZES[block]),
            "color": COLOURS[block],
            "is_target": block == 0,
            "position": list(divmod(corner, COLS)),
        }
        for block, corner in enumerate(corners)
    }


def _read_blocks(name: str, blocks: dict[int, _StoredBlock]) -> Corners:
    if sorted(blocks) != list(range(1, 11)):
        raise ValueError(f"{name} must have the ids 1 to 10")
    corners, covered = [], 0
    for block_id, block in sorted(blocks.items()):
        (row, col), (rows, cols) = block.position, SIZES[block_id - 1]
        if block.size not in (None, (rows, cols)):
            raise ValueError(f"block {block_id} of {name} must have size {[rows, cols]}")
        if not (0 <= row <= ROWS - rows and 0 <= col <= COLS - cols):
            raise ValueError(f"block {block_id} of {name} is off the board")
        corners.append(COLS * row + col)
        mask = int(SHAPES[block_id - 1]) << corners[-1]
        if covered & mask:
            raise ValueError(f"block {block_id} of {name} overlaps another")
        covered |= mask
    return jnp.array(corners, jnp.int8)
