"""MuJoCo's soft constraints: the weld, the joints' limits, and contacts with pyramidal friction cones.

Each is a row of a Jacobian J with a reference acceleration and a weight. Its residual is J times the accelerations,
less the reference, and it costs half its weight times the square of that. Only the weld pulls as well as pushes: the
others cost nothing while their residual is positive.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32

from visgym_jax.physics.jax_engine.algebra import Component, Quaternion, Spatial, Vector, dot, index, stored
from visgym_jax.physics.jax_engine.collisions import Contacts
from visgym_jax.physics.jax_engine.constants import Constants, Dofs, Pairs, Softness
from visgym_jax.physics.jax_engine.frames import Frames

# How each of the six edges of a friction pyramid leans: along either tangent, or in torsion about the normal.
_LEANS = np.kron(np.eye(3), [1, -1]).astype(np.float32)[..., None, None, None]


class Target(NamedTuple):
    """Where the weld draws the hand."""

    origin: Vector
    turn: Quaternion


class Limits(NamedTuple):
    """One row for each dof, in which J is 1 at a lower limit and -1 at an upper one."""

    sides: Float32[Array, "dofs batch"]
    references: Float32[Array, "dofs batch"]
    weights: Float32[Array, "dofs batch"]  # 0 within the limits.


class Edges(NamedTuple):
    """One row for each edge of each contact's friction pyramid: 6 edges at each of a pair's 4 contacts.

    A row of J is not formed. Its product with a vector is the edge's wrench dotted with the pair's relative twist.
    """

    wrenches: Spatial
    residuals: Float32[Array, "24 pairs batch"]  # At the warm start.
    weights: Float32[Array, "24 pairs batch"]  # 0 where there is no contact.


def _impedance(softness: Softness, error: Component) -> Component:
    """MuJoCo's `solimp` curve: two parabolas that rise from `least` to `most` as |error| goes from 0 to `width`."""
    x = jnp.minimum(abs(error) / softness.width, 1)
    return softness.least + (softness.most - softness.least) * jnp.where(x < 0.5, 2 * x * x, 1 - 2 * (1 - x) ** 2)


def _weight(impedance: Component, inverse_weight: Component) -> Component:
    return impedance / ((1 - impedance) * inverse_weight)


def weld(
    model: Constants,
    frames: Frames,
    turn: Quaternion,
    target: Target,
    motions: Spatial,
    velocities: Float32[Array, "dofs batch"],
) -> tuple[Float32[Array, "dofs dofs batch"], Float32[Array, "dofs batch"]]:
    """The weld always acts, so its cost is a quadratic in the accelerations. Returns its matrix and its force."""
    hand, softness = frames.of(model.weld.body), model.weld.softness
    twist = jax.tree.map(lambda part: (model.weld.moved_by * velocities * part).sum(axis=0), motions)
    lever, mismatch = hand.origin - hand.pivot, target.turn * Quaternion(turn.w, turn.vector * -1)

    def rates(twist: Spatial, lever: Vector, mismatch: Quaternion) -> Spatial:
        """How fast a twist of the hand reduces each error."""
        return Spatial(twist.at(lever), (twist.angular * mismatch.w + twist.angular.cross(mismatch.vector)) * 0.5)

    errors = Spatial(target.origin - hand.origin, mismatch.vector)
    impedance = _impedance(softness, jnp.sqrt(dot(errors, errors)))
    linear, angular = (_weight(impedance, inverse) for inverse in model.weld.inverse_weights)
    references = [
        softness.stiffness * impedance * error - softness.damping * rate
        for error, rate in zip(errors, rates(twist, lever, mismatch), strict=True)
    ]
    lever, mismatch, linear, angular, references = stored((lever, mismatch, linear, angular, references))

    rows = jax.tree.map(lambda part: part * model.weld.moved_by, rates(motions, lever, mismatch))
    weighted = Spatial(rows.linear * linear, rows.angular * angular)
    rows, weighted, force = stored((rows, weighted, dot(weighted, references)))
    return dot(index(weighted, np.s_[:, None]), rows), force


def limits(dofs: Dofs, positions: Float32[Array, "dofs batch"], velocities: Float32[Array, "dofs batch"]) -> Limits:
    below, above = dofs.limits[0] - positions, positions - dofs.limits[1]
    sides, depths = jnp.where(below > above, np.float32(1), -1), jnp.maximum(jnp.maximum(below, above), 0)
    impedance = _impedance(dofs.softness, depths)
    references = dofs.softness.stiffness * impedance * depths - dofs.softness.damping * sides * velocities
    return Limits(sides, references, jnp.where(depths > 0, _weight(impedance, dofs.inverse_weight), 0))


def edges(
    pairs: Pairs,
    frames: Frames,
    contacts: Contacts,
    motions: Spatial,
    velocities: Float32[Array, "dofs batch"],
    warm_start: Float32[Array, "dofs batch"],
) -> Edges:
    normal, softness = contacts.normal, pairs.softness
    # As in MuJoCo, the first tangent is made from y, or from z if the normal is near y.
    from_y = (abs(normal.y) < 0.5).astype(jnp.float32)
    seed = Vector(0.0, from_y, 1 - from_y)
    tangent = seed - normal * dot(normal, seed)
    tangent *= lax.rsqrt(dot(tangent, tangent))
    # The reference acceleration has a term -damping J v. So J (warm start + damping v) gives both that term of the
    # residual and the warm start's, in one product.
    rates = warm_start[:, None] + softness.damping * velocities[:, None]
    tangent, twists = stored((tangent, relative_twists(pairs, motions, rates)))

    force = normal + (tangent * _LEANS[0] + normal.cross(tangent) * _LEANS[1]) * pairs.sliding
    levers = contacts.points - frames.of(pairs.second.body).pivot
    wrenches = Spatial(force, levers.cross(force) + normal * (_LEANS[2] * pairs.torsional))
    impedance = _impedance(softness, contacts.depths)
    residuals = dot(wrenches, twists) - softness.stiffness * impedance * contacts.depths
    exists = (contacts.depths > 0) & ((_LEANS[2] == 0) | (pairs.torsional > 0))
    rows = Edges(wrenches, residuals, jnp.where(exists, _weight(impedance, pairs.inverse_weight), 0))
    return jax.tree.map(lambda part: jnp.broadcast_to(part, residuals.shape).reshape(24, *residuals.shape[2:]), rows)


def relative_twists(pairs: Pairs, motions: Spatial, rates: Float32[Array, "dofs #pairs batch"]) -> Spatial:
    """For each pair, the twist of the second geom less that of the first."""
    return jax.tree.map(lambda component: (pairs.signs * rates * component[:, None]).sum(axis=0), motions)
