"""Your own task on photos, in one file: a photo is cut into square tiles, which must be turned upright."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import visgym_jax as vg
from visgym_jax.kernels import Collage


class Tiles(NamedTuple):
    photo: jax.Array  # int32: the photo's id in the bank. The state never holds pixels.
    turns: jax.Array  # int32[tiles]: the clockwise quarter turns, from 0 to 3, that each tile still needs.


@dataclasses.dataclass(frozen=True)
class Upright(vg.PhotoTask[Tiles]):
    per_side: int = 2

    @property
    def fit(self):
        return vg.PhotoFit(framing="crop", not_blank=self.filter_instances)

    @property
    def moves(self):
        return [vg.ActionSpec("turn", (vg.Argument("tile", 0, self.per_side**2 - 1), vg.Argument("quarters", 1, 3)))]

    def generate(self, key):
        photo_key, turns_key = jax.random.split(key)
        return Tiles(self.choose_photo(photo_key), jax.random.randint(turns_key, (self.per_side**2,), 0, 4, jnp.int32))

    def apply(self, state, action):
        tile, quarters = action.args.astype(jnp.int32)
        return state._replace(turns=state.turns.at[tile].add(-quarters) % 4), 0

    def solved(self, state):
        return ~state.turns.any()

    def load(self, init_state):
        name, turns = init_state.get("photo"), init_state.get("turns")
        if not isinstance(name, str) or np.shape(turns) != (self.per_side**2,) or not np.isin(turns, range(4)).all():
            raise ValueError(f"expected a photo's name, and {self.per_side**2} turns from 0 to 3")
        return Tiles(self.find_photo(name)[0], np.array(turns))

    def dump(self, state):
        return {"photo": self.item_name(state), "turns": state.turns.tolist()}


@functools.cache
def layout(side, per_side):
    """A collage with a panel for each tile, and the (x, y) of each tile's centre."""
    places = np.arange(side) * per_side // side
    centres = (np.array(list(np.ndindex(per_side, per_side)))[:, ::-1] + 0.5) * side / per_side - 0.5
    return Collage(places[:, None] * per_side + places, np.zeros((side, side, 3), np.uint8)), centres


class UprightRenderer(vg.Renderer):
    @property
    def frame_shape(self):
        return self.resolution or 240, self.resolution or 240, 3

    @property
    def bank_view(self):
        return self.frame_shape[:2]  # Each photo is brought to this height and width.

    def draw(self, state):
        collage, centres = layout(self.frame_shape[0], self.task.per_side)
        # Each panel's affine map takes a pixel of the frame to a point of the photo, by a turn about the tile's centre.
        cos, sin = jnp.array([1, 0, -1, 0])[state.turns], jnp.array([0, 1, 0, -1])[state.turns]
        rotations = jnp.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
        shifts = centres - (rotations * centres[:, None]).sum(axis=2)
        return self.task.draw_photo(collage, state.photo, jnp.dstack([rotations, shifts]))


class UprightSolver(vg.Solver):
    distance_counts_moves = True

    def oracle(self, state, moves_left):
        tile = jnp.argmax(state.turns > 0)
        return self.task.actions.build("turn", tile, state.turns[tile])

    def distance(self, state):
        return (state.turns > 0).sum()

    def goal(self, state):
        return state._replace(turns=jnp.zeros_like(state.turns))

    def plan(self, state, request):
        return [("turn", tile, quarters) for tile, quarters in enumerate(state.turns.tolist()) if quarters]


class UprightNarrator(vg.Narrator):
    def introduction(self, state, ascii):
        side = self.task.per_side
        return f"A photo is cut into {side} x {side} tiles, numbered from 0 in reading order. Turn each one upright."

    def usage(self):
        return {"turn": vg.Usage("Turn a tile clockwise by so many quarters of a circle.", [0, 1])}


vg.register("upright", Upright, UprightRenderer, UprightSolver, UprightNarrator, easy={}, hard={"per_side": 3})

if __name__ == "__main__":
    vg.check_task("upright/hard")
    print("upright/hard keeps the contract.")
