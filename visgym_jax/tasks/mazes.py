"""What the maze tasks share: the map, its generation, and its place in an `init_state`."""

import collections
import dataclasses
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int16, Int32
from msgspec import Meta

from visgym_jax.core.draws import Draws
from visgym_jax.core.interfaces import Task
from visgym_jax.kernels.dispatch import dispatch
from visgym_jax.validation import convert

WAYS = np.array([(0, 1), (-1, 0), (0, -1), (1, 0)], np.int32)
"""(row, col) steps: right, up, left, down."""

WALL = -1
CUT_OFF = np.iinfo(np.int16).max
"""In `Maze.distances`, floor from which the target cannot be reached. Only a loaded map can have any."""

STEPS_PER_ROUND = 16
"""Steps of the random walk that one 32-bit draw pays for."""

Side = Annotated[int, Meta(ge=3, le=63)]
S = TypeVar("S")


class Maze(NamedTuple):
    distances: Int16[Array, "rows cols"]  # Moves from each cell to the target, or WALL. The border is all wall.
    agent: Int32[Array, " 2"]  # (row, col)
    target: Int32[Array, " 2"]

    @property
    def walls(self) -> Bool[Array, "rows cols"]:
        return self.distances == WALL

    def distance_at(self, cell: Int32[Array, "*batch 2"]) -> Int16[Array, "*batch"]:
        return self.distances[cell[..., 0], cell[..., 1]]


@dataclasses.dataclass(frozen=True)
class _StoredMaze:
    maze_map: list[list[Literal[0, 1]]]
    agent_location: tuple[int, int]
    target_location: tuple[int, int]


@dataclasses.dataclass(frozen=True)
class MazeTask(Task[S]):
    """Cells with an odd row and an odd column are rooms. The sizes count the outer wall."""

    maze_width: Side = 11
    maze_height: Side = 11

    reasons = ("wall",)

    def __post_init__(self) -> None:
        if self.maze_width % 2 == 0 or self.maze_height % 2 == 0:
            raise ValueError(f"maze_width and maze_height must be odd, not {self.maze_width} and {self.maze_height}")

    def generate_maze(self, draws: Draws) -> Maze:
        """A uniform spanning tree of the rooms, a random corner to start in, and the target opposite."""
        from visgym_jax.tasks.mazes_numba import carve

        last = np.array([self.maze_height - 2, self.maze_width - 2], np.int32)
        flipped = draws.integers(2, (2,)) == 1
        agent, target = jnp.where(flipped, last, 1), jnp.where(flipped, 1, last)

        def jax_body(seed: Array, target: Array) -> Array:
            return _cell_distances(_wander(Draws(*seed), self.maze_height // 2, self.maze_width // 2, target // 2))

        result = jax.ShapeDtypeStruct((self.maze_height, self.maze_width), jnp.int16)
        return Maze(
            dispatch(carve, jax_body, result, (draws.fork(0).seed, target), kernels=self.kernels), agent, target
        )

    def load_maze(self, init_state: dict[str, Any]) -> Maze:
        stored = convert(init_state, _StoredMaze)
        if [len(row) for row in stored.maze_map] != [self.maze_width] * self.maze_height:
            raise ValueError(f"maze_map must be {self.maze_height} rows of {self.maze_width} cells, as the options say")
        walls = np.array(stored.maze_map, bool)
        if not (walls[[0, -1]].all() and walls[:, [0, -1]].all()):
            raise ValueError("the border of maze_map must be all wall (1)")
        for name, (row, col) in (("agent", stored.agent_location), ("target", stored.target_location)):
            if not (0 <= row < self.maze_height and 0 <= col < self.maze_width) or walls[row, col]:
                raise ValueError(f"{name}_location {[row, col]} is not a floor cell")

        distances = np.where(walls, WALL, CUT_OFF)
        distances[stored.target_location] = 0
        queue = collections.deque([stored.target_location])
        while queue:
            cell = queue.popleft()
            for neighbour in map(tuple, cell + WAYS):
                if distances[neighbour] == CUT_OFF:
                    distances[neighbour] = distances[cell] + 1
                    queue.append(neighbour)
        if distances[stored.agent_location] == CUT_OFF:
            raise ValueError("no path leads from agent_location to target_location")
        return Maze(jnp.asarray(distances), jnp.array(stored.agent_location), jnp.array(stored.target_location))

    def dump_maze(self, maze: Maze) -> dict[str, Any]:
        arrays = {"maze_map": maze.walls, "agent_location": maze.agent, "target_location": maze.target}
        return {name: array.astype(int).tolist() for name, array in arrays.items()}

    def describe_maze(self, maze: Maze) -> dict[str, Any]:
        distance, maze_map = int(maze.distance_at(maze.agent)), maze.walls.astype(int)
        return {"distance": distance, "agent": maze.agent, "target": maze.target, "maze_map": maze_map}


def _wander(draws: Draws, rows: int, cols: int, root: Int32[Array, " 2"]) -> Int16[Array, "rows cols"]:
    """The Aldous-Broder walk: the ways by which a random walk first enters the rooms form a uniform spanning tree.

    Returns for each room 4 x its depth in the tree + the way it was entered. The walk starts at the target, so depths
    are distances to it. A step into the outer wall stays put, which leaves the order of visits as it is.
    """
    rooms = np.arange(rows * cols, dtype=np.int16)

    def walk(carry: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        entries, row, col, round_ = carry
        ways = draws.fork(round_).bits()

        def step(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            entries, row, col = carry
            way, depth = (ways >> 2 * index.astype(jnp.uint32) & 3).astype(jnp.int16), entries[row * cols + col] >> 2
            row = jnp.clip(row + (way == 3) - (way == 1), 0, rows - 1)
            col = jnp.clip(col + (way == 0) - (way == 2), 0, cols - 1)
            return jnp.where((rooms == row * cols + col) & (entries < 0), 4 * depth + 4 + way, entries), row, col

        entries, row, col = lax.fori_loop(0, STEPS_PER_ROUND, step, (entries, row, col))
        return entries, row, col, round_ + 1

    row, col = root.astype(jnp.int16)
    start = (jnp.where(rooms == row * cols + col, 0, -1).astype(jnp.int16), row, col, jnp.int32(0))
    return lax.while_loop(lambda carry: (carry[0] < 0).any(), walk, start)[0].reshape(rows, cols)


def _cell_distances(entries: Int16[Array, "rows cols"]) -> Int16[Array, "2*rows+1 2*cols+1"]:
    """Lays the rooms out as cells, and opens the door behind each room but the root."""
    depth, way = entries >> 2, entries & 3

    def door(entered: int) -> Array:
        return jnp.where((way == entered) & (depth > 0), 2 * depth - 1, WALL)

    def pad(array: Array, rows: tuple[int, int], cols: tuple[int, int]) -> Array:
        return jnp.pad(array, (rows, cols), constant_values=WALL)

    left = jnp.maximum(door(0), pad(door(2), (0, 0), (1, 0))[:, :-1])
    above = jnp.maximum(door(3), pad(door(1), (1, 0), (0, 0))[:-1])
    blocks = jnp.stack([jnp.stack([jnp.full_like(depth, WALL), above], -1), jnp.stack([left, 2 * depth], -1)], 1)
    return pad(blocks.reshape(2 * len(entries), -1), (0, 1), (0, 1))
