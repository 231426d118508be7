"""What the maze tasks share: the map, its generation, and its place in an `init_state`."""

import abc
import collections
import dataclasses
import math
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int16, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.episode import select
from visgym_jax.core.instances import Searching
from visgym_jax.core.interfaces import eased
from visgym_jax.runtime import varying
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import divided
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty, between
from visgym_jax.tasks.generators.mazes import WALL, WAYS, carve, carve_further, progress_size
from visgym_jax.tasks.sizes import Size, SizedTask, extent, within

CUT_OFF = np.iinfo(np.int16).max
"""In `Maze.distances`, this marks floor from which the target is unreachable. Only a loaded map can have any."""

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
class MazeTask(SizedTask[S], Searching):
    """Cells with an odd row and an odd column are rooms. The sizes count the outer wall."""

    maze_width: Side = 11
    maze_height: Side = 11

    reasons = ("wall",)

    stride = 2

    def __post_init__(self) -> None:
        if self.maze_width % 2 == 0 or self.maze_height % 2 == 0:
            raise ValueError(f"maze_width and maze_height must be odd, not {self.maze_width} and {self.maze_height}")
        self.require_sizes(least=5)

    @property
    def largest(self) -> Size:
        return self.maze_height, self.maze_width

    def size_of(self, maze: Maze) -> Size:
        return self.largest if self.min_size is None else extent(~maze.walls, margin=1)

    def step_cap(self, preset: Self, cap: int) -> int:
        """With `min_size` it grows as the way through does, so that the largest mazes can be won."""
        growth = math.prod(self.largest) / math.prod(preset.largest) if self.min_size else 1
        return math.ceil(cap * max(1, growth) ** 0.75)

    @property
    def has_spare_doors(self) -> bool:
        """Whether any wall could be opened. A maze that is a single corridor has none."""
        return min(self.maze_width, self.maze_height) > 3

    @abc.abstractmethod
    def entered(self, maze: Maze, draws: Draws) -> S:
        """The state at the start of a new maze."""

    def generate(self, key: PRNGKeyArray) -> S:
        """A uniform spanning tree of the rooms, a random corner to start in, and the target opposite."""
        return self.generate_sized(key, self.largest)

    def generate_sized(self, key: PRNGKeyArray, size: Size) -> S:
        agent, target = _corners(size, draws := Draws.from_key(key))
        distances = carve(self.largest, size, draws.fork(0).seed, target, self.kernels)
        return self.entered(Maze(distances, agent, target), draws)

    @property
    def progress_size(self) -> int:
        return progress_size(self.maze_height, self.maze_width)

    def search(self, key: PRNGKeyArray, progress: Array, difficulty: Difficulty | None) -> tuple[S, Array, Array]:
        size = self.largest
        if self.min_size and difficulty is not None:
            size, difficulty = self.size_at(key, difficulty), None
        agent, target = _corners(size, draws := Draws.from_key(key))
        distances, progress, is_over = carve_further(self.largest, size, draws.fork(0).seed, target, progress)
        return eased(self, self.entered(Maze(distances, agent, target), draws), key, difficulty), progress, is_over

    def ease_maze(self, maze: Maze, difficulty: Difficulty, draws: Draws) -> Maze:
        """Starts the agent on a random cell nearer the target, at most the corners' Manhattan distance away."""
        if not (farthest := self.maze_height + self.maze_width - 6):
            return maze
        cell = draws.choice(maze.distances.ravel() == between(1, farthest, difficulty, draws))
        return maze._replace(agent=jnp.where(np.arange(2) == 0, *divided(cell, self.maze_width)))

    def edit_maze(self, maze: Maze, draws: Draws) -> Maze:
        """Moves one door: a room is opened to a neighbour, and closed to the one that it was reached from.

        The maze stays a tree, with one way between any two cells. If the edit would cut a cell off, none is made.
        """
        row, col = np.indices(maze.distances.shape)
        height, width = self.size_of(maze)
        is_inner = (row > 0) & (col > 0) & within((height - 1, width - 1), row.shape)
        chosen = draws.choice((maze.walls & is_inner & ((row + col) % 2 == 1)).ravel())
        opened = jnp.stack(jnp.divmod(chosen, self.maze_width))
        room = opened + (1 - opened % 2) * (2 * draws.integers(2) - 1)
        closed = room + jnp.asarray(WAYS)[(maze.distance_at(room + WAYS) == maze.distance_at(room) - 1).argmax()]
        walls = maze.walls.at[*opened].set(False).at[*closed].set(True)

        edited = maze._replace(distances=_flooded(walls, maze.target))
        is_whole = ((edited.distances < CUT_OFF) | (maze.distances == CUT_OFF)).all()
        is_sound = (chosen >= 0) & (maze.distance_at(room) > 0) & (edited.distance_at(maze.agent) != WALL)
        return select(is_whole & is_sound, edited, maze)

    def load_maze(self, init_state: dict[str, Any]) -> Maze:
        stored = convert(init_state, _StoredMaze)
        height, width = self.largest
        if self.min_size and stored.maze_map and stored.maze_map[0]:
            height, width = min(height, len(stored.maze_map)), min(width, len(stored.maze_map[0]))
        if [len(row) for row in stored.maze_map] != [width] * height:
            most = "at most " * bool(self.min_size)
            raise ValueError(
                f"maze_map must be {most}{self.maze_height} rows of {self.maze_width} cells, as the options say"
            )
        walls = np.array(stored.maze_map, bool)
        if not (walls[[0, -1]].all() and walls[:, [0, -1]].all()):
            raise ValueError("the border of maze_map must be all wall (1)")
        walls = np.pad(walls, ((0, self.maze_height - height), (0, self.maze_width - width)), constant_values=True)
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

    def map_of(self, maze: Maze) -> Bool[Array, "rows cols"]:
        """On the host: the walls, without those beyond the episode's size."""
        return maze.walls[*map(slice, self.size_of(maze))]

    def dump_maze(self, maze: Maze) -> dict[str, Any]:
        arrays = {"maze_map": self.map_of(maze), "agent_location": maze.agent, "target_location": maze.target}
        return {name: array.astype(int).tolist() for name, array in arrays.items()}

    def describe_maze(self, maze: Maze) -> dict[str, Any]:
        distance, maze_map = int(maze.distance_at(maze.agent)), maze.walls.astype(int)
        return {"distance": distance, "agent": maze.agent, "target": maze.target, "maze_map": maze_map}


def _corners(size: Size, draws: Draws) -> tuple[Array, Array]:
    last, flipped = jnp.array(size, jnp.int32) - 2, draws.integers(2, (2,)) == 1
    return jnp.where(flipped, last, 1), jnp.where(flipped, 1, last)


def _flooded(walls: Bool[Array, "rows cols"], target: Int32[Array, " 2"]) -> Int16[Array, "rows cols"]:
    """`Maze.distances` for a map, by a breadth-first search."""

    def spread(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        distances, depth = carry
        is_next = sum(jnp.roll(distances == depth, way, (0, 1)) for way in WAYS.tolist()) > 0
        return jnp.where(is_next & (distances == CUT_OFF), depth + 1, distances), depth + 1

    start = jnp.where(walls, WALL, CUT_OFF).astype(jnp.int16).at[*target].set(0), jnp.int16(0)
    return varying.while_loop(lambda carry: (carry[0] == carry[1]).any(), spread, start)[0]
