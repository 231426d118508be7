"""The step on MJX's JAX implementation. `Data` is made anew for each substep, so only `Bodies` is ever carried."""

import contextlib
import functools
import io
import threading
from unittest import mock

import jax
import jax.numpy as jnp
import mujoco
from jax import lax
from jaxtyping import Array, Float32

from visgym_jax.physics.model import Bodies, Drive, Scene

with contextlib.redirect_stdout(io.StringIO()):  # It reports that Warp is missing, which only another engine needs.
    from mujoco import mjx

_TRACING = threading.RLock()  # For `_storing_turns`.


@functools.cache
def _model(scene: Scene) -> tuple[mjx.Model, mjx.Data]:
    model = mujoco.MjModel.from_xml_string(scene.mjcf)
    device = jax.local_devices()[0]  # MJX would pick the job's first device, which only one process can address.
    with jax.ensure_compile_time_eval():
        return mjx.put_model(model, device, impl="jax"), mjx.make_data(model, device, impl="jax")


def step(scene: Scene, inputs: tuple[Float32[Array, "batch row"], Drive]) -> Float32[Array, "batch row"]:
    def one(row: Array, drive: Drive) -> Array:
        driven = blank.replace(mocap_pos=drive.target[None], mocap_quat=drive.turn[None], ctrl=drive.servos)

        def substep(_: Array, bodies: Bodies) -> Bodies:
            data = mjx.step(model, driven.replace(qpos=bodies[0], qvel=bodies[1], qacc_warmstart=bodies[2]))
            return Bodies(data.qpos, data.qvel, data.qacc_warmstart)

        return jnp.concatenate(lax.fori_loop(0, scene.substeps, substep, scene.bodies(row)))

    with jax.enable_x64(False), jax.default_matmul_precision("highest"), _TRACING, _storing_turns():
        model, blank = _model(scene)
        return jax.vmap(one)(*inputs)


def _storing_turns() -> contextlib.AbstractContextManager[object]:
    """While MJX is traced, makes XLA store each product of two quaternions.

    The CPU compiler of JAX 0.10 would otherwise fuse the whole chain of links, and compute each link again for every
    use in the next. A step then takes hundreds of times as long. Later compilers need no help.
    """
    if jax.__version_info__ >= (0, 11):
        return contextlib.nullcontext()
    from mujoco.mjx._src import math

    product = math.quat_mul
    return mock.patch.object(math, "quat_mul", lambda *factors: lax.optimization_barrier(product(*factors)))
