"""One step of the arm, on our own JAX engine, on MJX or on MuJoCo's C engine.

A step sets a target a stride away from the hand, to which a soft weld draws it, and sets each finger's servo to its
position plus the gripper command. Every engine takes and returns the arrays of `Bodies` end to end, as one row.
"""

import functools
import os
import warnings
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Float32

from visgym_jax.physics.model import Bodies, Scene
from visgym_jax.runtime.derivatives import with_estimated_slope
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.dispatch import Kernels, dispatch, late

Engine = Literal["auto", "jax", "mjx", "mujoco"]
"""`auto` is the C engine on CPU, and `jax` elsewhere or when the task's `kernels` is `jax`."""

MAX_SPEED = 1000.0  # A joint or a cube that moves faster than this means that the simulation has diverged.
_REMEDY = "--xla_cpu_use_fusion_emitters=false"
_COST = 3 << 20  # A step takes as long as writing this many bytes.


def advance(
    scene: Scene,
    engine: Engine,
    kernels: Kernels,
    bodies: Bodies,
    move: Float32[Array, " 3"],
    command: Float[Array, ""],
) -> Bodies:
    """The bodies 0.04 seconds later. If the engine diverges, they stay where they were, at rest."""
    row, control = jnp.concatenate(bodies), jnp.append(move, command).astype(jnp.float32)
    result = jax.ShapeDtypeStruct(row.shape, jnp.float32)
    jax_body = None if engine == "mujoco" else functools.partial(_mjx_step if engine == "mjx" else _jax_step, scene)
    c_engine = late("visgym_jax.physics.c_engine:step", scene)
    if engine != "auto":
        kernels = "auto" if engine == "mujoco" else "jax"
    step = functools.partial(dispatch, jax_body, c_engine, result, kernels=kernels, cost=_COST)
    row = with_estimated_slope(step)((row, control))

    after = Bodies(*jnp.split(row, [scene.sizes[0], sum(scene.sizes)]))
    sane = jnp.isfinite(row).all() & (abs(after.velocities).max() < MAX_SPEED)
    return jax.tree.map(functools.partial(jnp.where, sane), after, bodies.resting_at(bodies.positions))


def _jax_step(scene: Scene, inputs: tuple[Array, Array]) -> Array:
    from visgym_jax.physics import jax_engine  # It imports MuJoCo, to compile the model.

    return jax_engine.step(scene, inputs)


def _mjx_step(scene: Scene, inputs: tuple[Array, Array]) -> Array:
    from visgym_jax.physics import mjx_engine

    return jax.vmap(functools.partial(mjx_engine.step, scene))(*inputs)


def warn_if_slow(engine: Engine) -> None:
    crawls = jax.__version_info__ < (0, 11) and _REMEDY not in os.environ.get("XLA_FLAGS", "")
    if engine == "mjx" and crawls and default_device().platform == "cpu":
        warnings.warn(
            f"On CPU, MJX is hundreds of times slower than it should be with JAX {jax.__version__}. Set "
            f"XLA_FLAGS={_REMEDY} before Python starts, or use JAX 0.11 or later, or physics='mujoco'.",
            RuntimeWarning,
            stacklevel=1,
        )
