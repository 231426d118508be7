"""Your own task in one file: rules, picture, solver and words."""

import dataclasses
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp

import visgym_jax as vg


class Levels(NamedTuple):
    water: jax.Array  # int32
    mark: jax.Array


@dataclasses.dataclass(frozen=True)
class Pouring(vg.Task):
    height: int = 8  # The fields are the options.

    reasons = ("spills",)

    @property
    def moves(self):
        return [vg.ActionSpec("pour", (vg.Argument("amount", -2, 2),))]

    def generate(self, key):
        return Levels(*jax.random.randint(key, (2,), 0, self.height, jnp.int32))

    def apply(self, state, action):
        water = state.water + action.args[0].astype(jnp.int32)
        return state._replace(water=water), jnp.where((water < 0) | (water >= self.height), 1, 0)

    def solved(self, state):
        return state.water == state.mark

    def load(self, init_state):
        return Levels(init_state["water"], init_state["mark"])

    def dump(self, state):
        return {"water": int(state.water), "mark": int(state.mark)}


class PouringRenderer(vg.Renderer):
    @property
    def frame_shape(self):
        return self.resolution or 64, self.resolution or 64, 3

    def draw(self, state):
        side = self.frame_shape[0]
        level = (side - 1 - jnp.arange(side)) * self.task.height // side
        rows = jnp.stack([level == state.mark, level < 0, level <= state.water], axis=-1)
        return jnp.broadcast_to(255 * rows[:, None].astype(jnp.uint8), self.frame_shape)


class PouringSolver(vg.Solver):
    distance_counts_moves = True

    def oracle(self, state, moves_left):
        return self.task.actions.build("pour", jnp.clip(state.mark - state.water, -2, 2))

    def distance(self, state):
        return (abs(state.mark - state.water) + 1) // 2

    def goal(self, state):
        return state._replace(water=state.mark)

    def plan(self, state, request):
        gap = int(state.mark - state.water)
        return [("pour", 1 if gap > 0 else -1)] * abs(gap)


class PouringNarrator(vg.Narrator):
    def introduction(self, state, ascii):
        return "Bring the top of the blue water to the red mark, and then stop."

    def usage(self):
        return {"pour": vg.Usage("Add water, or with a negative amount take some out.", [2])}


vg.register("pouring", Pouring, PouringRenderer, PouringSolver, PouringNarrator, easy={}, hard={"height": 16})

if __name__ == "__main__":
    batch = vg.Batch(vg.make("pouring/hard"), num_envs=32)
    state, step = batch.reset(jax.random.key(0))
    state, step = batch.step(state, batch.oracle(state))

    env = gymnasium.make("pouring/easy")
    env.reset(seed=0)
    assert [env.step(action)[1] for action in env.solve()][-1] == 1

    chat = vg.TextBatch("pouring/easy")
    print(chat.reset([0])[0].messages[0]["content"][1]["text"])
