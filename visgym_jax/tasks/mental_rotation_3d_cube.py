"""Turn a bent chain of cubes until it matches its model."""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32, Int8, PRNGKeyArray
from msgspec import Meta

from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.chain_symmetry import has_symmetry
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.rotations import Entry, RotationTask, read_rotation, secrets_of

MAX_LENGTH = 16
_MIN_CAPACITY = 6  # So that either preset loads the other's chains.

Length = Annotated[int, Meta(ge=1, le=MAX_LENGTH)]
Pixels = Annotated[int, Meta(ge=16, le=512)]


class Chain(NamedTuple):
    """A chain of straight runs that grows from one cube. Run 0 heads along +x, and run k along `directions[k - 1]`."""

    lengths: Int8[Array, " runs"]  # The number of cubes that each run adds, padded with 0.
    directions: Int8[Array, " runs"]  # After each run: 0 to 5 for +x, -x, +y, -y, +z, -z.
    rotation: Float32[Array, "3 3"]


@dataclasses.dataclass(frozen=True)
class _StoredShape:
    seg_lens: Annotated[list[Length], Meta(min_length=1)]
    dir_indices: list[Annotated[int, Meta(ge=0, le=5)]]


@dataclasses.dataclass(frozen=True)
class _Stored:
    shape_state: _StoredShape
    current_rot: list[list[Entry]]


@dataclasses.dataclass(frozen=True)
class MentalRotation3DCube(RotationTask[Chain]):
    num_segments: Annotated[int, Meta(ge=1, le=24)] = 4
    length_range: tuple[Length, Length] = (2, 5)
    angle_tol: Annotated[float, Meta(ge=0.005, le=3.15)] = 0.174533  # Radians.
    image_size: tuple[Pixels, Pixels] = (128, 128)  # Half of a panel's (height, width).
    cube_size: Annotated[float, Meta(gt=0)] = 1.0  # It changes nothing, since the view is fitted to the chain.

    slots = ((0, 1), (1, 1), (2, 1))

    def __post_init__(self) -> None:
        if self.length_range[0] > self.length_range[1]:
            raise ValueError(f"length_range must be (shortest, longest), not {self.length_range}")

    @property
    def tolerance_radians(self) -> float:
        return self.angle_tol

    @property
    def _capacity(self) -> int:
        return max(self.num_segments, _MIN_CAPACITY)

    def generate_at(self, key: PRNGKeyArray, difficulty: Difficulty) -> Chain:
        draws, (shortest, longest), count = Draws.from_key(key), self.length_range, self.num_segments
        lengths, bends = shortest + draws.integers(longest - shortest + 1, (count,)), draws.integers(4, (count,))
        axes = (np.tri(count, dtype=np.int32) * (1 + bends // 2)).sum(axis=1) % 3  # Each differs from the one before.
        runs = jnp.pad(jnp.stack([lengths, 2 * axes + bends % 2]), ((0, 0), (0, self._capacity - count))).astype(
            jnp.int8
        )
        return Chain(runs[0], runs[1], self.draw_rotation(draws, difficulty))

    def sight_suffices(self, state: Chain) -> Bool[Array, ""]:
        """Rejects a symmetric chain, which looks right in several poses although only one of them wins."""
        count = self.num_segments
        return ~has_symmetry(state.lengths[:count], state.directions[: count - 1], count * self.length_range[1])

    def identity(self, state: Chain) -> tuple[Array, Array]:
        return state.lengths, state.directions[: self.num_segments - 1]  # No model is shown in both splits.

    def load(self, init_state: dict[str, Any]) -> Chain:
        stored = convert(init_state, _Stored)
        lengths, directions = stored.shape_state.seg_lens, stored.shape_state.dir_indices
        if len(lengths) != len(directions):
            raise ValueError("seg_lens and dir_indices must be equally long")
        if len(lengths) > self._capacity:
            raise ValueError(f"this chain has {len(lengths)} runs; pass num_segments={len(lengths)} to make")
        runs = np.pad([lengths, directions], ((0, 0), (0, self._capacity - len(lengths))))
        return Chain(runs[0], runs[1], read_rotation(stored.current_rot))

    def dump(self, state: Chain) -> dict[str, Any]:
        used = state.lengths > 0
        shape = _StoredShape(state.lengths[used].tolist(), state.directions[used].tolist())
        return {"shape_state": vars(shape), **secrets_of(state.rotation), "current_rot": state.rotation.tolist()}
