"""The model's numbers, read from what MuJoCo compiles of `Scene.mjcf`, so that all three engines share them.

Each array ends in an axis of length 1, which broadcasts along the batch. "Dof" is short for degree of freedom.
"""

import functools
from typing import Any, NamedTuple

import mujoco
import numpy as np
from jaxtyping import Bool, Float32, Int

from visgym_jax.physics.jax_engine.algebra import Vector
from visgym_jax.physics.model import Scene


class Softness(NamedTuple):
    """MuJoCo's `solref` and `solimp`: the spring that a constraint imitates, and how its impedance rises with error."""

    stiffness: Float32[np.ndarray, "... 1"]
    damping: Float32[np.ndarray, "... 1"]
    least: Float32[np.ndarray, "... 1"]
    most: Float32[np.ndarray, "... 1"]
    width: Float32[np.ndarray, "... 1"]


class Masses(NamedTuple):
    """One entry for each body that moves."""

    body: Int[np.ndarray, " masses"]
    centre: Vector
    mass: Float32[np.ndarray, "masses 1"]
    inertia: Float32[np.ndarray, "masses 1"]  # The same about every axis.
    moved_by: Float32[np.ndarray, "dofs masses 1"]  # 1 where a dof moves a body, and otherwise 0.


class Dofs(NamedTuple):
    body: Int[np.ndarray, " dofs"]
    # The body in which the axis is fixed: the dof's own, or the world for the cube's translations.
    axis_body: Int[np.ndarray, " dofs"]
    axis: Vector
    turns: Bool[np.ndarray, "dofs 1"]  # True for a hinge, and false for a slide.
    armature: Float32[np.ndarray, "dofs 1"]
    damping: Float32[np.ndarray, "dofs 1"]
    stiffness: Float32[np.ndarray, "dofs 1"]  # That of the joint's spring toward 0, plus that of its servo.
    gain: Float32[np.ndarray, "dofs 1"]  # The position servo's kp, or 0 if there is none.
    control_range: Float32[np.ndarray, "2 dofs 1"]
    limits: Float32[np.ndarray, "2 dofs 1"]  # Infinite where there is none.
    softness: Softness  # Of the limits.
    inverse_weight: Float32[np.ndarray, "dofs 1"]


class Boxes(NamedTuple):
    body: Int[np.ndarray, " pairs"]
    centre: Vector
    half_sizes: Vector


class Pairs(NamedTuple):
    """The geoms that may touch. If there is a cube, the last pair is the floor and the cube."""

    first: Boxes
    second: Boxes
    signs: Float32[np.ndarray, "dofs pairs 1"]  # 1 where a dof moves only the second geom, and -1 only the first.
    sliding: Float32[np.ndarray, "pairs 1"]  # The coefficient of sliding friction.
    torsional: Float32[np.ndarray, "pairs 1"]  # 0 where `condim` is 3.
    softness: Softness
    inverse_weight: Float32[np.ndarray, "pairs 1"]


class Weld(NamedTuple):
    body: int
    moved_by: Float32[np.ndarray, "dofs 1"]
    softness: Softness
    inverse_weights: Float32[np.ndarray, "2 1"]  # Of translation, and of rotation.


class Constants(NamedTuple):
    has_cube: bool
    timestep: float
    iterations: int
    gravity: Vector
    fingers: list[tuple[float, float]]  # For each, where it is along the hand's y when shut, and which way it opens.
    masses: Masses
    dofs: Dofs
    carried_by: Float32[np.ndarray, "dofs dofs 1"]  # 1 where the first dof moves the axis of the second.
    pairs: Pairs
    weld: Weld


@functools.cache
def constants(scene: Scene) -> Constants:
    model = mujoco.MjModel.from_xml_string(scene.mjcf)
    moved_by = np.zeros((model.nv, model.nbody))
    for body in range(1, model.nbody):  # Parents come before their children.
        moved_by[:, body] = moved_by[:, model.body_parentid[body]] + (model.dof_bodyid == body)

    hand, dofs = model.body("hand").id, _dofs(model)
    offsets = model.body_pos[model.body_parentid == hand, 1].tolist()
    softness = _softness(model, model.eq_solref[0], model.eq_solimp[0])
    return Constants(
        has_cube=scene.has_cube,
        timestep=float(model.opt.timestep),
        iterations=int(model.opt.iterations),
        gravity=Vector(*model.opt.gravity.tolist()),
        fingers=[(offset, float(np.sign(offset))) for offset in offsets],
        masses=_masses(model, moved_by),
        dofs=dofs,
        carried_by=_column(moved_by[:, dofs.axis_body]),
        pairs=_pairs(model, moved_by),
        weld=Weld(hand, _column(moved_by[:, hand]), softness, _column(model.body_invweight0[hand])),
    )


def _column(values: Any) -> Float32[np.ndarray, "... 1"]:
    return np.asarray(values, np.float32)[..., None]


def _vector(rows: Any) -> Vector:
    return Vector(*_column(rows.T))


def _softness(model: mujoco.MjModel, solref: Any, solimp: Any) -> Softness:
    (time, ratio), (least, most, width, midpoint, power) = solref.T, solimp.T
    assert np.all(midpoint == 0.5) and np.all(power == 2), "only MuJoCo's default impedance curve is implemented"
    time = np.maximum(time, 2 * model.opt.timestep)
    return Softness(*map(_column, (1 / (most * time * ratio) ** 2, 2 / (most * time), least, most, width)))


def _masses(model: mujoco.MjModel, moved_by: np.ndarray) -> Masses:
    body = np.flatnonzero(moved_by.any(axis=0)).astype(np.int32)
    inertia = model.body_inertia[body]
    assert np.allclose(inertia, inertia[:, :1]), "only inertias that are the same about every axis are implemented"
    columns = map(_column, (model.body_mass[body], inertia[:, 0], moved_by[:, body]))
    return Masses(body, _vector(model.body_ipos[body]), *columns)


def _dofs(model: mujoco.MjModel) -> Dofs:
    joint, body = model.dof_jntid, model.dof_bodyid.copy()
    is_free = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE.value
    within = np.arange(model.nv) - model.jnt_dofadr[joint]  # A free joint has three slides, and then three hinges.
    gain, control_range = np.zeros(model.nv), np.zeros((model.nv, 2))
    driven = model.jnt_dofadr[model.actuator_trnid[:, 0]]
    gain[driven], control_range[driven] = model.actuator_gainprm[:, 0], model.actuator_ctrlrange
    return Dofs(
        body=body,
        axis_body=np.where(is_free & (within < 3), 0, body),
        axis=_vector(np.where(is_free[:, None], np.eye(3)[within % 3], model.jnt_axis[joint])),
        turns=((model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE.value) | (within >= 3))[:, None],
        armature=_column(model.dof_armature),
        damping=_column(model.dof_damping),
        stiffness=_column(model.jnt_stiffness[joint] + gain),
        gain=_column(gain),
        control_range=_column(control_range.T),
        limits=_column(np.where(model.jnt_limited[joint], model.jnt_range[joint].T, [[-np.inf], [np.inf]])),
        softness=_softness(model, model.jnt_solref[joint], model.jnt_solimp[joint]),
        inverse_weight=_column(model.dof_invweight0),
    )


def _pairs(model: mujoco.MjModel, moved_by: np.ndarray) -> Pairs:
    is_floor = model.pair_geom1 == model.geom("floor").id
    order = np.argsort(is_floor, kind="stable")
    first, second = (
        Boxes(model.geom_bodyid[geom], _vector(model.geom_pos[geom]), _vector(model.geom_size[geom]))
        for geom in (model.pair_geom1[order], model.pair_geom2[order])
    )
    sliding, _, torsional, *_ = model.pair_friction[order].T
    inverse_weight = model.body_invweight0[first.body, 0] + model.body_invweight0[second.body, 0]
    return Pairs(
        first=first,
        second=second,
        signs=_column(moved_by[:, second.body] - moved_by[:, first.body]),
        sliding=_column(sliding),
        torsional=_column(torsional * (model.pair_dim[order] > 3)),
        softness=_softness(model, model.pair_solref[order], model.pair_solimp[order]),
        # MuJoCo's inverse weight for one edge of a pyramidal friction cone.
        inverse_weight=_column(inverse_weight * 2 * sliding**2 * (1 + sliding**2)),
    )
