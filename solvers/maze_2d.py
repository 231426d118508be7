"""The way through a maze is downhill on its map of distances."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, NoSolutionError, Request, Solver
from visgym_jax.solvers.padding import Detour, with_detours
from visgym_jax.tasks.maze_2d import Maze2D
from visgym_jax.tasks.mazes import WALL, WAYS, Maze


def _downhill(maze: Maze) -> Array:
    return (maze.distance_at(maze.agent + WAYS) == maze.distance_at(maze.agent) - 1).argmax()


def has_arrived(maze: Maze) -> bool:
    """On the host: whether the agent is at the target. If not, a move must lead downhill, so that every walk ends."""
    if not ((maze.agent > 0) & (maze.agent < np.subtract(maze.distances.shape, 1))).all():
        raise NoSolutionError(f"The agent's cell {maze.agent.tolist()} is not inside the maze.")
    if (maze.agent == maze.target).all():
        return True
    if (here := maze.distance_at(maze.agent)) > 0 and (maze.distance_at(maze.agent + WAYS) == here - 1).any():
        return False
    raise NoSolutionError(f"By this maze's distances, no way leads from {maze.agent.tolist()} to the target.")


class Maze2DSolver(Solver[Maze2D, Maze]):
    distance_counts_moves = True

    def oracle(self, state: Maze, moves_left: Array) -> Action:
        return self.task.actions.build("move", _downhill(state))

    def distance(self, state: Maze) -> Array:
        return state.distance_at(state.agent).astype(jnp.int32)

    def goal(self, state: Maze) -> Maze:
        return state._replace(agent=state.target)

    def plan(self, state: Maze, request: Request) -> list[Move]:
        """The shortest path. Here `num_steps` counts the stop, as in the reference."""
        path: list[Move] = []
        detours: list[Detour] = []
        while True:
            is_last = has_arrived(state)
            open_ways = np.flatnonzero(state.distance_at(state.agent + WAYS) != WALL).tolist()
            detours += [(len(path), ("move", way), ("move", way ^ 2)) for way in open_ways]
            if is_last:
                length = request.num_steps and request.num_steps - 1
                return with_detours(path, detours, length, request.rng) if path else []
            way = int(_downhill(state))
            path.append(("move", way))
            state = state._replace(agent=state.agent + WAYS[way])
