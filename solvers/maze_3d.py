"""Downhill on the maze's map of distances, with a turn wherever the way is not straight ahead."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.runtime import varying
from visgym_jax.runtime.dispatch import by_platform
from visgym_jax.runtime.indexing import followed, take
from visgym_jax.solvers.maze_2d import has_arrived
from visgym_jax.solvers.padding import with_detours
from visgym_jax.tasks.maze_3d import HEADINGS, TURNS, Maze3D, Walker
from visgym_jax.tasks.mazes import CUT_OFF

# The last jumps are taken from the agent's node alone, which is cheaper than more rounds of pointer jumping over every
# node.
_HOPS = 6


def _left_turns(state: Walker) -> Int32[Array, ""]:
    """The fewest quarter turns to the left after which a move goes downhill. It takes NumPy or JAX arrays."""
    maze = state.maze
    downhill = maze.distance_at(maze.agent + HEADINGS) == maze.distance_at(maze.agent) - 1
    return ((np.arange(4, dtype=np.int32) - state.heading) % 4 + 4 * (~downhill).astype(np.int32)).min() % 4


def _walked(state: Walker) -> tuple[Array, Array, Array]:
    """The cell and the heading in which the oracle ends, and the turns that it makes on the way."""

    def walk(carry: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        agent, heading, turns, left = carry
        turn = _left_turns(Walker(state.maze._replace(agent=agent), heading))
        heading = (heading + turn) % 4
        return agent + jnp.asarray(HEADINGS)[heading], heading, turns + (turn > 0), left - 1

    # The moves are counted down, since on a hand-made map they may never arrive.
    moves = state.maze.distance_at(state.maze.agent)
    start = (state.maze.agent, state.heading, jnp.int32(0), jnp.where(moves == CUT_OFF, 0, moves))
    agent, heading, turns, _ = varying.while_loop(lambda carry: carry[3] > 0, walk, start, state)
    return agent, heading, turns


def _jumped(state: Walker) -> tuple[Array, Array, Array]:
    """The same as `_walked`, but by pointer jumping, so that an accelerator runs no data-dependent loop.

    There is a node for each heading in each inner cell. It links to the node that the oracle's next move reaches, at a
    cost of 1 if the oracle turns first. See `followed` for the form of a link.
    """
    distances = state.maze.distances
    here, (rows, cols) = distances[1:-1, 1:-1, None], (side - 2 for side in distances.shape)
    node = np.arange(4 * rows * cols, dtype=np.int32).reshape(rows, cols, 4)
    links, fewest = jnp.asarray(node), jnp.full(node.shape, 4, jnp.int32)
    for way, (down, across) in enumerate(HEADINGS.tolist()):
        turn, ahead = (way - node) % 4, distances[1 + down :, 1 + across :][:rows, :cols, None]
        better = (here > 0) & (ahead == here - 1) & (turn < fewest)
        link = (node // 4 + down * cols + across) * 4 + way + (turn > 0).astype(np.int32) * (1 << 16)
        links, fewest = jnp.where(better, link, links), jnp.where(better, turn, fewest)
    row, col = state.maze.agent - 1
    table, end = followed(links.ravel(), -(-rows * cols // _HOPS)), (row * cols + col) * 4 + state.heading
    for _ in range(_HOPS):
        end = (end & ~0xFFFF) + take(table, end & 0xFFFF)
    return state.maze.target, end & 3, end >> 16


class Maze3DSolver(Solver[Maze3D, Walker]):
    distance_counts_moves = True

    def _arrival(self, state: Walker) -> tuple[Array, Array, Array]:
        return by_platform(_walked, _jumped, state, kernels=self.task.kernels)

    def oracle(self, state: Walker, moves_left: Array) -> Action:
        code = jnp.array(TURNS, jnp.float32)[_left_turns(state)]
        return Action((code > 0).astype(jnp.int32), code[None])

    def distance(self, state: Walker) -> Array:
        """The number of moves and turns that the oracle needs."""
        return state.maze.distance_at(state.maze.agent) + self._arrival(state)[2]

    def goal(self, state: Walker) -> Walker:
        agent, heading, _ = self._arrival(state)
        return Walker(state.maze._replace(agent=agent), heading)

    def plan(self, state: Walker, request: Request) -> list[Move]:
        path: list[Move] = []
        while not has_arrived(state.maze):
            turn = int(_left_turns(state))
            path += [("turn", TURNS[turn]), ("move", 0)] if turn else [("move", 0)]
            heading = (state.heading + turn) % 4
            state = Walker(state.maze._replace(agent=state.maze.agent + HEADINGS[heading]), heading)
        glances = [(gap, ("turn", 1), ("turn", 2)) for gap in range(len(path) + 1)]
        return with_detours(path, glances, request.num_steps, request.rng) if path else []
