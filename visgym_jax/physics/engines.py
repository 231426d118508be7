"""One step of the arm, on MuJoCo's C engine or on one of MJX's two implementations.

A step sets a target a stride away from the hand, to which a soft weld draws it, and sets each finger's servo to its
position plus the gripper command.
"""

import functools
import pkgutil
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32

from visgym_jax.physics.coasting import turn_path
from visgym_jax.physics.kinematics import link_poses
from visgym_jax.physics.model import FINGERS, JOINTS, Bodies, Drive, Scene
from visgym_jax.runtime.derivatives import with_estimated_slope
from visgym_jax.runtime.dispatch import JaxBody, Kernels, dispatch, late

Engine = Literal["auto", "mujoco", "warp", "jax", "mjx"]
"""`auto` is the C engine on CPU, `warp` on NVIDIA's GPUs, and `jax` elsewhere or when the task's `kernels` is `jax`.

`mjx` is the name that stored runs have for `jax`.
"""

MAX_SPEED = 1000.0  # A joint or a cube that moves faster than this means that the simulation has diverged.
_DOWN = np.array([1, 0, 1, 0], np.float32)  # Added to the hand's quaternion, it draws the hand toward pointing down.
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
    angles = bodies.positions[JOINTS]
    target = link_poses(angles)[-1].origin + scene.stride * move
    turn = jnp.stack([path[0] for path in turn_path(jnp.sin(angles / 2), jnp.cos(angles / 2), 0 * angles)]) + _DOWN
    drive = Drive(target, turn / jnp.linalg.norm(turn), bodies.positions[FINGERS] + command.astype(jnp.float32))
    row = jnp.concatenate(bodies)

    if engine == "mjx" or (engine, kernels) == ("auto", "jax"):
        engine = "jax"
    plain = _imported("mjx_engine", scene)
    warp, warp_on_cuda = (_imported("warp_engine", scene, on_cuda) for on_cuda in (False, True))
    # The body for any accelerator, and the one for NVIDIA's. Without either, they call the C engine.
    bodies_of = {
        "auto": (plain, warp_on_cuda),
        "warp": (warp, warp_on_cuda),
        "jax": (plain, None),
        "mujoco": (None, None),
    }
    elsewhere, on_cuda = bodies_of[engine]
    step = functools.partial(
        dispatch,
        elsewhere,
        late("visgym_jax.physics.c_engine:step", scene),
        jax.ShapeDtypeStruct(row.shape, jnp.float32),
        kernels="auto" if engine in ("auto", "mujoco") else "jax",
        cost=_COST,
        cuda_body=on_cuda,
    )
    row = with_estimated_slope(step)((row, drive))

    after = scene.bodies(row)
    sane = jnp.isfinite(row).all() & (abs(after.velocities).max() < MAX_SPEED)
    return jax.tree.map(functools.partial(jnp.where, sane), after, bodies.resting_at(bodies.positions))


def _imported(module: str, *fixed: Any) -> JaxBody:
    """An engine's step, which is imported only when a program that runs it is compiled."""
    return lambda inputs: pkgutil.resolve_name(f"visgym_jax.physics.{module}:step")(*fixed, inputs)
