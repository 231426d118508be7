"""Slide ten numbered blocks on a 5 x 4 board until each stands where a target board shows it."""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.interfaces import Task
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty, between
from visgym_jax.tasks.generators.sliding import shuffle
from visgym_jax.tasks.sliding_boards import (
    COLOURS,
    COLS,
    ROWS,
    SHAPES,
    SIZES,
    START,
    Corners,
    board_of,
    legal_moves,
    slide,
)


class Boards(NamedTuple):
    current: Corners
    target: Corners
    moves: Int32[Array, ""]  # The number of legal moves made so far.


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
        """The start is always the same board. The target is the result of shuffling it with legal moves."""
        return self.generate_at(key, jnp.float32(1))

    def generate_at(self, key: PRNGKeyArray, difficulty: Difficulty) -> Boards:
        """Below difficulty 1, starts partway through the shuffle, late enough to finish within the step limit."""
        draws, (pushes, wanders, budget), moves = Draws.from_key(key), self.phases, self.max_steps - 1
        last = pushes + wanders + len(START) - 1  # The third phase has a step for each block, of which few move.
        first = max(0, pushes + wanders + budget - moves) if moves > budget else last + 1 - max(moves, 1)
        step = jnp.where(difficulty < 1, last - between(0, last - first, difficulty, draws.fork(-1)), -1)
        target, current = shuffle(self.phases, draws.seed, step, self.kernels)
        return Boards(current, target, jnp.int32(0))

    def mutate(self, state: Boards, key: PRNGKeyArray) -> Boards:
        """Makes one random legal move on the target. Random player actions would not do, since few are legal."""
        move = Draws.from_key(key).choice(legal_moves(state.target).ravel())
        return Boards(state.current, slide(state.target, move), jnp.int32(0))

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
