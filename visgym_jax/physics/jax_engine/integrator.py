"""MuJoCo's Euler integrator: the velocities change first, and the positions then follow the new velocities."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from visgym_jax.physics.jax_engine.algebra import Quaternion, Vector, diagonal, dot, solve, stored
from visgym_jax.physics.jax_engine.constants import Constants
from visgym_jax.physics.model import CUBE_CENTRE, CUBE_TURN, FINGERS, Bodies


def integrate(
    model: Constants,
    bodies: Bodies,
    mass_matrix: Float32[Array, "dofs dofs batch"],
    accelerations: Float32[Array, "dofs batch"],
) -> Bodies:
    """Advances one substep. Joint damping is integrated implicitly, since it is too stiff for an explicit step.

    The force that acts is taken to be the mass matrix times the accelerations. MJX adds up the constraints' forces
    instead, which is the same once the solver has converged, but magnifies its error until then.
    """
    damping = model.timestep * model.dofs.damping
    matrix, drag, arm = mass_matrix + diagonal(damping), damping * accelerations, np.s_[: FINGERS.stop]
    cube = [drag[dof : dof + 1] / matrix[dof, dof] for dof in range(FINGERS.stop, len(drag))]  # Its block is diagonal.
    slowing = jnp.concatenate([solve(matrix[arm, arm], drag[arm]), *cube])
    velocities = stored(bodies.velocities + model.timestep * (accelerations - slowing))

    straight, changes = np.s_[: CUBE_CENTRE.stop], model.timestep * velocities
    positions = bodies.positions[straight] + changes[straight]
    if model.has_cube:
        positions = jnp.concatenate([positions, _turned(bodies.positions[CUBE_TURN], Vector(*changes[CUBE_TURN]))])
    return Bodies(positions, velocities, accelerations)


def _turned(quaternion: Float32[Array, "4 batch"], rotation: Vector) -> Float32[Array, "4 batch"]:
    """The rotation is a vector in the body's own axes, whose length is the angle."""
    half_angle = jnp.sqrt(dot(rotation, rotation)) / 2
    turn = Quaternion(jnp.cos(half_angle), rotation * (jnp.sinc(half_angle / np.pi) / 2))
    w, *vector = quaternion
    return jnp.stack(stored(list(Quaternion.unit(*Quaternion(w, Vector(*vector)) * turn))))
