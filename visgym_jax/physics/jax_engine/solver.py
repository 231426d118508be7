"""The constraint solver: a fixed number of Newton iterations on MuJoCo's convex cost of the accelerations."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32

from visgym_jax.physics.jax_engine.algebra import Spatial, diagonal, dot, index, solve, stored, sums
from visgym_jax.physics.jax_engine.constants import Constants, Pairs
from visgym_jax.physics.jax_engine.constraints import Edges, Limits, relative_twists


class Problem(NamedTuple):
    """Accelerations `a` cost `a @ matrix @ a / 2 - a @ force`, plus what the limits and the edges cost."""

    matrix: Float32[Array, "dofs dofs batch"]
    force: Float32[Array, "dofs batch"]
    limits: Limits
    edges: Edges
    motions: Spatial


class _Iterate(NamedTuple):
    accelerations: Float32[Array, "dofs batch"]
    residuals: Float32[Array, "24 pairs batch"]  # Of the edges.
    active: Float32[Array, "24 pairs batch"]  # The weights of the active edges (those that push), and 0 for the rest.


def minimise(
    model: Constants, problem: Problem, warm_start: Float32[Array, "dofs batch"]
) -> Float32[Array, "dofs batch"]:
    """Always starts from the warm start, where MuJoCo would first compare it with the unconstrained accelerations."""
    matrix, force, limits, edges, motions = problem

    def iterate(last: _Iterate, _: None) -> tuple[_Iterate, None]:
        at_limits = limits.sides * last.accelerations - limits.references
        active = _active(limits.weights, at_limits)
        gradient, hessian = _edge_derivatives(model.pairs, motions, edges.wrenches, last)
        gradient += (matrix * last.accelerations[:, None]).sum(axis=0) - force + active * limits.sides * at_limits
        hessian, gradient = stored((hessian + matrix + diagonal(active), gradient))
        direction = stored(solve(hessian, -gradient))

        rates = dot(edges.wrenches, stored(relative_twists(model.pairs, motions, direction[:, None])))
        rates = stored(rates)
        by_pair = stored(sums(_switched(edges.weights, last.residuals, rates)))
        by_dof = _switched(limits.weights, at_limits, limits.sides * direction)
        switched = (pairs.sum(axis=0) + dofs.sum(axis=0) for pairs, dofs in zip(by_pair, by_dof, strict=True))
        length = stored(_step_length((gradient * direction).sum(axis=0), *switched))
        residuals = last.residuals + length * rates
        return _Iterate(last.accelerations + length * direction, residuals, _active(edges.weights, residuals)), None

    first = _Iterate(warm_start, edges.residuals, _active(edges.weights, edges.residuals))
    return lax.scan(iterate, first, length=model.iterations)[0].accelerations


def _active(weights: Float32[Array, "*rows"], residuals: Float32[Array, "*rows"]) -> Float32[Array, "*rows"]:
    return jnp.where(residuals < 0, weights, 0)


def _edge_derivatives(
    pairs: Pairs, motions: Spatial, wrenches: Spatial, at: _Iterate
) -> tuple[Float32[Array, "dofs batch"], Float32[Array, "dofs dofs batch"]]:
    """The gradient and the Hessian of what the edges cost.

    Each pair's edges are first summed into one wrench and one 6 by 6 stiffness, so their Jacobian is never formed.
    """
    parts = list(wrenches)
    products = {(a, b): at.active * parts[a] * parts[b] for a in range(6) for b in range(a + 1)}
    totals, stiffness = stored(sums(([at.active * part * at.residuals for part in parts], products)))

    signs = pairs.signs.swapaxes(0, 1)
    gradient = dot(motions, ((signs * total[:, None]).sum(axis=0) for total in totals))
    # For each pair and dof, this is the wrench that a unit acceleration of the dof meets.
    met = [signs * dot((stiffness[max(a, b), min(a, b)][:, None] for b in range(6)), motions) for a in range(6)]
    # Neighbouring dofs that move the same geoms, as all the arm's hinges do, bear the same sum of those wrenches.
    groups = [list(dofs) for _, dofs in itertools.groupby(range(len(gradient)), lambda dof: signs[:, dof].tolist())]
    borne = stored(sums([[signs[:, dofs[:1]] * part for part in met] for dofs in groups]))
    rows = (index(motions, np.s_[dofs[0] : dofs[-1] + 1, None]) for dofs in groups)
    return gradient, jnp.concatenate(list(map(dot, rows, borne)))


def _switched(
    weights: Float32[Array, "*rows"], residuals: Float32[Array, "*rows"], rates: Float32[Array, "*rows"]
) -> tuple[Float32[Array, "*rows"], Float32[Array, "*rows"]]:
    """What each row adds to the cost's slope and curvature at the end of a full step, if it changes the active set."""
    after = residuals + rates
    change = (_active(weights, after) - _active(weights, residuals)) * rates
    return change * after, change * rates


def _step_length(
    first_slope: Float32[Array, " batch"], slope: Float32[Array, " batch"], added_curvature: Float32[Array, " batch"]
) -> Float32[Array, " batch"]:
    """The line search, which is one step of Newton's method along the line, from the end of the full step.

    If no row switches, the full step is exact: the slope there is 0, and the curvature is minus the slope at the
    start. Otherwise this is exact if the same rows act at the minimum as at the end. Further rounds would each cost two
    launches, and do not bring the last iterate measurably nearer to the solution.
    """
    curvature = added_curvature - first_slope
    length = 1 - slope / jnp.where(curvature > 0, curvature, 1)
    return jnp.where((curvature > 0) & (length > 0), length, 0.5)
