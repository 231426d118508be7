"""Thoughts in the tasks in which something is turned or steered."""

import math

import numpy as np
from jaxtyping import Float

from visgym_jax.demos.thoughts.moment import Moment, listed, rough
from visgym_jax.tasks.rotations import angle_of

_COMPASS = ("right", "upper right", "top", "upper left", "left", "lower left", "bottom", "lower right")
_IN_HAND = 0.045  # Metres between the grip and the cube's centre.


def _sense(degrees: float, positive: str, negative: str) -> str:
    return f"{rough(degrees)} {positive if degrees > 0 else negative}"


def dial(at: Moment) -> str:
    if at.stops:
        return at.pick("The two discs look alike.", "The right disc now stands as the left one does.")
    need = _sense(at.now.remaining, "clockwise", "anticlockwise")
    seen = at.pick(f"The right disc needs {need} to match.", f"To stand like the left one, it must turn {need}.")
    move = (
        "That is the turn I make." if abs(at.next.remaining) < 1 else f"I turn it by {int(at.args[0])}, and look again."
    )
    return f"{seen} {move}"


def solid(at: Moment) -> str:
    if at.stops:
        return at.pick("Both now show the same pose.", "The right one is posed like the left one.")
    before, after = (math.degrees(angle_of(np.asarray(x.rotation))) for x in (at.now, at.next))
    seen = at.pick(f"The two poses are {rough(before)} apart.", f"The right one is off by {rough(before)}.")
    axes = listed([name for name, angle in zip(("yaw", "pitch", "roll"), at.args, strict=True) if angle] or ["nothing"])
    if after < before:
        return f"{seen} A turn in {axes} should leave {rough(after)}."
    return f"{seen} I {at.pick('first turn it', 'turn it')} in {axes}, which shows it from another side."


def stick(at: Moment) -> str:
    """It gives directions, angles and shares of the gap. Any length would tell of the hidden scale."""
    if at.stops:
        return at.pick("The blue stick lies on the dashed one.", "The two sticks coincide.")
    gap = at.now.target_mid - at.now.mid
    side = _COMPASS[round(math.atan2(gap[1], gap[0]) / (math.pi / 4)) % 8]
    turn = _sense(at.now.turn, "anticlockwise", "clockwise")
    seen = f"{at.pick('The dashed stick is', 'The target lies')} toward the {side}, and turned {turn} from mine."
    if at.last is None or (at.last.mid == at.now.mid).all():
        return f"{seen} {at.pick('I cannot tell yet how far a shift goes, so I try one.', 'I try a move.')}"
    share = math.dist(at.now.mid, at.last.mid) / max(math.hypot(*gap), 1e-6)
    went = "further than what is left" if share > 1 else f"about {10 * max(1, round(10 * share))}% of what is left"
    went = "very little of what is left" if share < 0.05 else went
    return f"{seen} My last shift went {went}. {at.pick('I go on from there.', 'Now I move again.')}"


def _offset(metres: Float[np.ndarray, " 3"]) -> str:
    parts = [
        f"{size:+d} cm in {axis}" for axis, x in zip("xyz", metres, strict=True) if (size := round(100 * float(x)))
    ]
    return listed(parts) if parts else "under 1 cm"


def _stride(at: Moment) -> str:
    axes = [axis for axis, size in zip("xyz", at.args, strict=True) if size]
    return f"I {at.pick('move', 'steer')} along {listed(axes)}." if axes else "I hold still for a step."


def reach(at: Moment) -> str:
    if at.stops:
        return at.pick("The fingers are at the red marker.", "The gripper has reached the ball.")
    offset = _offset(at.now.goal - np.asarray(at.now.grip.origin))
    seen = at.pick(f"From the gripper, the marker is about {offset}.", f"I have about {offset} to go.")
    return f"{seen} {_stride(at)}"


def carry(at: Moment) -> str:
    if at.stops:
        return at.pick("The cube is at the red marker.", "The cube has reached the ball.")
    cube = at.turn.env.rules.carried(at.now)  # type: ignore[attr-defined]
    offset = cube - np.asarray(at.now.grip.origin)
    seen = f"From the gripper, the cube is about {_offset(offset)}."
    if at.name == "gripper":
        return f"{seen} I {'close the fingers to grip it' if at.args[0] else 'open the fingers to make room for it'}."
    if at.now.command < 0 and np.linalg.norm(offset) < _IN_HAND:
        seen = f"The cube is at my fingers, and from it the marker is about {_offset(at.now.goal - cube)}."
    return f"{seen} {_stride(at)}"
