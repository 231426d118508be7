"""Seen from above, walk from one corner of a maze to the opposite one."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.runtime.draws import Draws
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.mazes import WALL, WAYS, Maze, MazeTask
from visgym_jax.tasks.sizes import within


@dataclasses.dataclass(frozen=True)
class Maze2D(MazeTask[Maze]):
    @property
    def moves(self) -> list[ActionSpec]:
        return [ActionSpec("move", (Argument("direction", 0, 3),))]

    def entered(self, maze: Maze, draws: Draws) -> Maze:
        return maze

    def ease(self, state: Maze, difficulty: Difficulty, key: PRNGKeyArray) -> Maze:
        return self.ease_maze(state, difficulty, Draws.from_key(key))

    def mutate(self, state: Maze, key: PRNGKeyArray) -> Maze:
        return self.edit_maze(state, Draws.from_key(key)) if self.has_spare_doors else super().mutate(state, key)

    def apply(self, state: Maze, action: Action) -> tuple[Maze, Array]:
        ahead = state.agent + jnp.asarray(WAYS)[action.args[0].astype(jnp.int32)]
        return state._replace(agent=ahead), (state.distance_at(ahead) == WALL).astype(jnp.int32)

    def solved(self, state: Maze) -> Bool[Array, ""]:
        return (state.agent == state.target).all()

    def observe(self, state: Maze) -> dict[str, Array]:
        return {"walls": state.walls, "agent": state.agent, "target": state.target}

    def identity(self, state: Maze) -> Any:
        """No map is in both splits, whichever corner it starts from."""
        return self.as_if_alone(state.walls, within(self.size_of(state), self.largest))

    def load(self, init_state: dict[str, Any]) -> Maze:
        return self.load_maze(init_state)

    def dump(self, state: Maze) -> dict[str, Any]:
        return self.dump_maze(state)

    def progress(self, state: Maze) -> dict[str, Any]:
        return {"agent": state.agent.tolist()}

    def info(self, state: Maze) -> dict[str, Any]:
        return self.describe_maze(state)
