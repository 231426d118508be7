"""The equations of motion without constraints, by the composite rigid body and Newton-Euler methods.

Their recursions along the arm are written as masked sums, which a GPU works out for all joints at once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from visgym_jax.physics.jax_engine.algebra import (
    Spatial,
    Vector,
    combine,
    diagonal,
    dot,
    index,
    stored,
    weighted_sums,
    where,
)
from visgym_jax.physics.jax_engine.constants import Constants
from visgym_jax.physics.jax_engine.frames import Frames


class Dynamics(NamedTuple):
    motions: Spatial  # The motion subspace (MuJoCo's `cdof`): the twist that a unit velocity of each dof gives.
    mass_matrix: Float32[Array, "dofs dofs batch"]
    bias: Float32[Array, "dofs batch"]  # The forces that would balance gravity and the Coriolis terms.


def dynamics(model: Constants, frames: Frames, velocities: Float32[Array, "dofs batch"]) -> Dynamics:
    own = frames.of(model.dofs.body)
    axis = combine(frames.of(model.dofs.axis_body).axes, model.dofs.axis)
    hinge, slide = Spatial(axis.cross(own.pivot - own.origin), axis), Spatial(axis, Vector(0.0, 0.0, 0.0))
    motions = stored(where(model.dofs.turns, hinge, slide))

    masses = model.masses
    bodies = frames.of(masses.body)
    centres = bodies.at(masses.centre) - bodies.pivot
    centres, wrenches = stored((centres, _wrenches(model, motions, centres, velocities)))

    # Each dof bears the wrenches and the inertias of all the bodies that it moves.
    moves = masses.moved_by.swapaxes(0, 1)
    bias = dot(motions, weighted_sums(moves, wrenches))
    mass, moment = weighted_sums(moves, masses.mass), weighted_sums(moves * masses.mass[:, None], centres)
    about_pivot = masses.inertia + masses.mass * dot(centres, centres)
    inertia = [  # By the parallel axis theorem.
        Vector(*unit) * about_pivot - centres * (masses.mass * along)
        for unit, along in zip(np.eye(3).tolist(), centres, strict=True)
    ]
    momenta = Spatial(
        motions.linear * mass + motions.angular.cross(moment),
        combine(weighted_sums(moves, inertia), motions.angular) + moment.cross(motions.linear),
    )
    bias, momenta = stored((bias, momenta))

    # An entry of the mass matrix is nonzero only if its two dofs move a body in common. The later dof then moves only
    # bodies that both move, so the entry uses the momentum of the later dof's composite body.
    related = (masses.moved_by[:, None] * masses.moved_by).any(axis=2)
    across = np.s_[:, None]
    is_upper = np.triu(np.ones(related.shape[:2], bool))[..., None]
    matrix = jnp.where(is_upper, dot(index(motions, across), momenta), dot(index(momenta, across), motions))
    return Dynamics(motions, related * matrix + diagonal(model.dofs.armature), bias)


def _wrenches(model: Constants, motions: Spatial, centres: Vector, velocities: Float32[Array, "dofs batch"]) -> Spatial:
    """The bias wrench on each body: what it needs, against gravity and inertia, if no joint is to accelerate."""
    twists = jax.tree.map(lambda component: component * velocities, motions)
    carrier = weighted_sums(model.carried_by, twists)
    # A joint's axis is carried along by the joints before it, which accelerates its bodies even at a steady rate.
    drift = Spatial(
        carrier.angular.cross(twists.linear) + carrier.linear.cross(twists.angular),
        carrier.angular.cross(twists.angular),
    )
    twist, acceleration = weighted_sums(model.masses.moved_by, stored((twists, drift)))
    force = (acceleration.at(centres) + twist.angular.cross(twist.at(centres)) - model.gravity) * model.masses.mass
    return Spatial(force, acceleration.angular * model.masses.inertia + centres.cross(force))
