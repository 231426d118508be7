"""The reasoning of a demonstration: a few true sentences on what the player sees, and on what its action does.

A thought reads only what is in the request: the views of its turns, and the replies between them. So it never tells of
a wall round the corner, a hidden scale or a photo's true colour.
"""

from collections.abc import Callable

import numpy as np

from visgym_jax.chat.turns import Turn
from visgym_jax.core.env import Env
from visgym_jax.demos.thoughts import boards, motions, photos
from visgym_jax.demos.thoughts.moment import Moment

_THINKERS: dict[str, Callable[[Moment], str]] = {
    "colorization": photos.colour,
    "counting": photos.count,
    "fetch_pick_and_place": motions.carry,
    "fetch_reach": motions.reach,
    "jigsaw": photos.jigsaw,
    "matchstick_equation": boards.equation,
    "matchstick_rotation": motions.stick,
    "maze_2d": boards.maze,
    "maze_3d": boards.corridor,
    "mental_rotation_2d": motions.dial,
    "mental_rotation_3d_cube": motions.solid,
    "mental_rotation_3d_objaverse": motions.solid,
    "patch_reassembly": boards.patches,
    "referring_dot_pointing": photos.point,
    "sliding_block": boards.blocks,
    "video_unshuffle": photos.clip,
    "zoom_in_puzzle": photos.zoom,
}


def require_thoughts(env: Env) -> None:
    if env.id.partition("/")[0] not in _THINKERS:
        raise ValueError(f"{env.id} has no built-in reasoning. Write yours, and name it with --think MODULE:FUNCTION.")


def thought(turn: Turn, action: str, seed: int) -> str:
    """The reasoning that leads to a solver's action. The seed chooses among ways of saying it."""
    moment = Moment.of(turn, action, np.random.default_rng([seed, turn.steps, 2]))
    text = _THINKERS[turn.env.id.partition("/")[0]](moment)
    return f"{text} {moment.pick('So I stop.', 'I am done, and stop.', 'Time to stop.')}" if moment.stops else text
