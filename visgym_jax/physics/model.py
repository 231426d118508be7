"""A seven-joint Fetch arm at a table, without meshes. Its base, torso and head are fixed, and so are only drawn."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

STEP_SECONDS = 0.04
# How far from the hand a unit move puts the weld's target. The hand covers about two thirds of that in a step.
STRIDE = 0.05

_WELD_SECONDS = 0.02
_WELD_IMPEDANCE = 0.9, 0.95  # At the target, and from a millimetre away.
WELD_STIFFNESS = 1 / (_WELD_IMPEDANCE[1] * _WELD_SECONDS**2)
"""The acceleration that the weld asks of the hand, for each metre between it and the target."""


class Link(NamedTuple):
    offset: tuple[float, float, float]  # From the link before.
    axis: int
    limits: tuple[float, float] | None
    mass: float
    centre: float  # The centre of mass, along the link's own x.
    start: float  # Radians.
    dynamics: str = 'armature="1" damping="50"'


TORSO = (0.605, 0.7441, 0.37866)
LINKS = (
    Link((0.1195, 0, 0.3486), 2, (-1.6056, 1.6056), 2.56, 0.093, 0.00995),  # Shoulder pan.
    Link((0.117, 0, 0.06), 1, (-1.221, 1.518), 2.66, 0.143, -0.82564),  # Shoulder lift.
    Link((0.219, 0, 0), 0, None, 2.33, 0.117, -0.00362),  # Upper arm roll.
    Link((0.133, 0, 0), 1, (-2.251, 2.251), 2.13, 0.128, 1.44390),  # Elbow.
    Link((0.197, 0, 0), 0, None, 1.66, 0.110, 0.00306, 'armature="2.7538" damping="3.5247" stiffness="10"'),
    Link((0.1245, 0, 0), 1, (-2.16, 2.16), 1.73, 0.088, 0.95322),  # Wrist flex.
    Link((0.1385, 0, 0), 0, None, 0.14, 0.010, 0.00552),  # Wrist roll.
)
HAND = 0.1664  # From the last link, along x.

# In the hand's frame, whose x points down at the start. A box is its centre and its half sizes.
GRIP = 0.02
PALM = (-0.093, 0, 0), (0.061, 0.063, 0.04)
FINGER = (0, 0.0079, 0), (0.0385, 0.007, 0.0135)  # The one toward +y, when shut.

TABLE = (1.3, 0.75, 0.2), (0.25, 0.35, 0.2)
CUBE = 0.025  # Half its side.

# Slices of `Bodies.positions`. The first three also index the velocities and the warm start, in which the last selects
# the cube's angular components.
JOINTS, FINGERS, CUBE_CENTRE, CUBE_TURN = slice(7), slice(7, 9), slice(9, 12), slice(12, None)


class Bodies(NamedTuple):
    """All that any engine keeps between steps: MuJoCo's qpos, qvel and qacc_warmstart."""

    positions: Float32[Array, " nq"]
    velocities: Float32[Array, " nv"]
    warm_start: Float32[Array, " nv"]

    def resting_at(self, positions: Float32[Array, " nq"]) -> "Bodies":
        return Bodies(positions, jnp.zeros_like(self.velocities), jnp.zeros_like(self.warm_start))


class Drive(NamedTuple):
    """What is held through a step's substeps."""

    target: Float32[Any, " 3"]  # Where the weld draws the hand.
    turn: Float32[Any, " 4"]  # How it turns the hand, as a unit quaternion.
    servos: Float32[Any, " fingers"]


@dataclasses.dataclass(frozen=True)
class Scene:
    has_cube: bool  # Without it, the fingers are fixed too.
    substeps: int

    @property
    def stride(self) -> float:
        return STRIDE * (1 if self.substeps == 20 else 0.99)  # Longer substeps carry the hand a little further.

    @property
    def sizes(self) -> tuple[int, int]:
        """MuJoCo's nq and nv: the lengths of the positions and of the velocities."""
        return (16, 15) if self.has_cube else (7, 7)

    def bodies(self, rows: Float32[Any, "*batch row"]) -> Bodies:
        """Engines take and return the arrays of `Bodies` end to end, as one row."""
        nq, nv = self.sizes
        return Bodies(rows[..., :nq], rows[..., nq : nq + nv], rows[..., nq + nv :])

    @property
    def mjcf(self) -> str:
        """Only the listed pairs collide, so the links pass through the table and the torso."""
        pad = 'solref="0.015 1" solimp="0.945 0.97 0.0055"'
        grippy = f'{pad} condim="4" friction="1 1 0.05 0.01 0.01"'
        pairs = [(finger, "table", grippy) for finger in _FINGERS]
        cube = servos = ""
        if self.has_cube:
            pairs += [(finger, "cube", grippy) for finger in _FINGERS]
            pairs += [("palm", "cube", pad), ("cube", "table", ""), ("floor", "cube", "")]
            servos = "".join(f'<position joint="{name}" kp="30000" ctrlrange="0 0.2"/>' for name in _FINGERS)
            size = _text([CUBE] * 3)
            cube = f'<body><joint type="free" damping="0.01"/><geom name="cube" size="{size}" mass="2"/></body>'
        return f"""
<mujoco>
  <compiler angle="radian"/>
  <size memory="256K"/>
  <option timestep="{STEP_SECONDS / self.substeps}" iterations="8" ls_iterations="12">
    <flag island="disable" sensor="disable" nativeccd="disable"/>
  </option>
  <default><geom type="box" contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    {_box("table", *TABLE)}
    <body name="target" mocap="true"/>
    <frame pos="{_text(TORSO)}">
      {"".join(map(_opening_tags, LINKS))}
      <body name="hand" pos="{HAND} 0 0">
        <inertial pos="-0.09 0 0" mass="1.52" diaginertia="0.002 0.002 0.002"/>
        {_box("palm", *PALM)}
        {"".join(_finger(name, side, self.has_cube) for name, side in _FINGERS.items())}
      </body>
      {"</body>" * len(LINKS)}
    </frame>
    {cube}
  </worldbody>
  <contact>{"".join(f'<pair geom1="{first}" geom2="{second}" {rest}/>' for first, second, rest in pairs)}</contact>
  <equality>
    <weld body1="target" body2="hand" relpose="0 0 0 1 0 0 0"
          solref="{_WELD_SECONDS} 1" solimp="{_text(_WELD_IMPEDANCE)} 0.001"/>
  </equality>
  <actuator>{servos}</actuator>
</mujoco>"""


_FINGERS = {"left": 1, "right": -1}


def _text(values: object) -> str:
    return " ".join(map(str, np.ravel(np.array(values))))


def _box(name: str, centre: object, half_sizes: object) -> str:
    return f'<geom name="{name}" pos="{_text(centre)}" size="{_text(half_sizes)}"/>'


def _opening_tags(link: Link) -> str:
    limits = f'range="{_text(link.limits)}"' if link.limits else ""
    return (
        f'<body pos="{_text(link.offset)}"><joint axis="{_text(np.eye(3)[link.axis])}" {limits} {link.dynamics}/>'
        f'<inertial pos="{link.centre} 0 0" mass="{link.mass}" diaginertia="0.005 0.005 0.005"/>'
    )


def _finger(name: str, side: int, slides: bool) -> str:
    joint = (
        f'<joint name="{name}" type="slide" axis="0 {side} 0" range="0 0.05" armature="100" damping="1000" '
        'solreflimit="0.01 1" solimplimit="0.99 0.999 0.01"/>'
    )
    return (
        f'<body pos="0 {0.0159 * side} 0">{joint * slides}'
        '<inertial pos="-0.01 0 0" mass="4" diaginertia="0.1 0.1 0.1"/>'
        f"{_box(name, (0, (FINGER[0][1] - 0.0159) * side, 0), FINGER[1])}</body>"
    )
