"""Seen from inside, find the ball in the far corner of a maze."""

import dataclasses
import math
from typing import Annotated, Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.kernels.corridors.rays import Rays, ball_cell, cast
from visgym_jax.runtime.draws import Draws, mix
from visgym_jax.runtime.indexing import followed, take
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.mazes import WALL, WAYS, Maze, MazeTask

HEADINGS = np.roll(WAYS, 1, axis=0)
"""(row, col) steps: down, right, up, left. Each is a left turn from the one before."""

TURNS = (0, 1, 3, 2)
"""The number of left turns for each turn code (1 left, 2 right, 3 about). The table is its own inverse."""

FIELD_OF_VIEW = math.radians(40)  # From side to side.
BALL_RADIUS = 0.15
_OBSERVED_RAYS = 64
_STEPS_HASHED = 27  # Of a longer way, these first steps decide the split.
_SALT = 8  # Small mazes have few ways. With this, about a fifth of the episodes of 5 x 5 and of each preset are tests.

Pixels = Annotated[int, Meta(ge=16, le=2048)]


class Walker(NamedTuple):
    maze: Maze
    heading: Int32[Array, ""]  # An index into HEADINGS.

    @property
    def pose(self) -> Int32[Array, "3 2"]:
        """The agent's cell, its heading as a step, and the target's cell, as the ray caster takes them."""
        return jnp.stack([self.maze.agent, jnp.asarray(HEADINGS)[self.heading], self.maze.target])


@dataclasses.dataclass(frozen=True)
class _Stored:
    cam_dir: Literal[0, 1, 2, 3]


@dataclasses.dataclass(frozen=True)
class Maze3D(MazeTask[Walker]):
    render_size: tuple[Pixels, Pixels] = (1024, 576)  # (width, height)

    @property
    def reach(self) -> int:
        """The length in cells of the longest possible corridor."""
        return max(self.maze_height, self.maze_width) - 2

    @property
    def moves(self) -> list[ActionSpec]:
        return [ActionSpec("move", (Argument("direction", 0, 0),)), ActionSpec("turn", (Argument("direction", 1, 3),))]

    def entered(self, maze: Maze, draws: Draws) -> Walker:
        return _facing_floor(maze, draws)

    def ease(self, state: Walker, difficulty: Difficulty, key: PRNGKeyArray) -> Walker:
        draws = Draws.from_key(key)
        return _facing_floor(self.ease_maze(state.maze, difficulty, draws), draws)

    def mutate(self, state: Walker, key: PRNGKeyArray) -> Walker:
        if not self.has_spare_doors:
            return super().mutate(state, key)
        return state._replace(maze=self.edit_maze(state.maze, Draws.from_key(key)))

    def apply(self, state: Walker, action: Action) -> tuple[Walker, Array]:
        agent = state.maze.agent + jnp.where(action.name == 0, jnp.asarray(HEADINGS)[state.heading], 0)
        heading = (state.heading + jnp.array(TURNS, jnp.int32)[action.args[0].astype(jnp.int32)]) % 4
        blocked = state.maze.distance_at(agent) == WALL
        return Walker(state.maze._replace(agent=agent), heading), blocked.astype(jnp.int32)

    def solved(self, state: Walker) -> Bool[Array, ""]:
        return (state.maze.agent == state.maze.target).all()

    def observe(self, state: Walker) -> dict[str, Array]:
        slopes = (np.arange(1, 2 * _OBSERVED_RAYS, 2) / _OBSERVED_RAYS - 1) * math.tan(FIELD_OF_VIEW / 2)
        rays, pose = Rays.through(slopes, self.reach), state.pose
        ends, in_sight = cast(rays.cells, state.maze.walls, pose)
        ahead, right = ball_cell(pose)
        on_ball = abs(slopes * (ahead + 1) - right) <= BALL_RADIUS * np.hypot(slopes, 1)
        return {
            "walls": jnp.asarray(rays.depths, jnp.float32)[np.arange(_OBSERVED_RAYS), ends],
            "ball": jnp.where(in_sight & on_ball, ahead + 1, 0).astype(jnp.float32),
        }

    def identity(self, state: Walker) -> Array:
        """A hash of the way to the ball as a walker sees it: at each step, the openings in view and the turn to take.

        It leaves out all that may look the same from inside: how the map lies, the parts that are off the way, and the
        first turn. Each cell links to the next at the cost of its step's hash, and the costs are summed along the way.
        """
        distances, (rows, cols) = state.maze.distances, (self.maze_height - 2, self.maze_width - 2)

        def around(grid: Array) -> list[Array]:
            return [grid[1 + down :, 1 + across :][:rows, :cols] for down, across in HEADINGS.tolist()]

        here, nearby = distances[1:-1, 1:-1].astype(jnp.int32), around(distances)
        # In two bits for each heading: 0 for a wall, 1 for floor, and 2 for the way on.
        exits = sum((1 * (x != WALL) + ((x == here - 1) & (here > 0))) << 2 * way for way, x in enumerate(nearby))
        cell = np.arange(rows * cols, dtype=np.int32).reshape(rows, cols)
        links = jnp.asarray(cell)
        for way, (ahead, (down, across)) in enumerate(zip(around(jnp.pad(exits, 1)), HEADINGS.tolist(), strict=True)):
            seen = ((ahead * 0x101 >> 2 * way & 0xFF) + (here << 8)).astype(jnp.uint32)
            cost = mix(seen).view(jnp.int32) & ~0xFFFF
            links = jnp.where(exits >> 2 * way & 3 == 2, cost + cell + down * cols + across, links)
        row, col = state.maze.agent - 1
        return (take(followed(links.ravel(), _STEPS_HASHED), row * cols + col) >> 16) + _SALT

    def load(self, init_state: dict[str, Any]) -> Walker:
        return Walker(self.load_maze(init_state), jnp.int32(convert(init_state, _Stored).cam_dir))

    def dump(self, state: Walker) -> dict[str, Any]:
        return self.dump_maze(state.maze) | {"cam_dir": int(state.heading)}

    def progress(self, state: Walker) -> dict[str, Any]:
        return {"agent": state.maze.agent.tolist(), "cam_dir": int(state.heading)}

    def info(self, state: Walker) -> dict[str, Any]:
        return self.describe_maze(state.maze) | {"cam_dir": int(state.heading)}


def _facing_floor(maze: Maze, draws: Draws) -> Walker:
    return Walker(maze, jnp.maximum(draws.choice(maze.distance_at(maze.agent + HEADINGS) != WALL), 0))
