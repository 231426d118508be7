"""The step on MJX's Warp implementation, which runs on NVIDIA's GPUs and, slowly, on CPU."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
from jax import lax
from jaxtyping import Array, Float32

from visgym_jax.physics.coasting import aimed
from visgym_jax.physics.model import JOINTS, Drive, Scene
from visgym_jax.support.validation import import_extra

warp = import_extra("warp", "warp")
from mujoco import mjx  # noqa: E402  Without Warp it would print a complaint.
from mujoco.mjx.third_party.mujoco_warp import OverflowType  # noqa: E402

if warp.config.log_level == warp.LOG_INFO:  # By default it prints a banner, and a line for each of its modules.
    warp.config.log_level = warp.LOG_WARNING

_EACH_PAIR = 8  # The most contacts between two boxes. The slots share one buffer, so it has room for the worst case.
ROWS = {False: 64, True: 160}
"""The room for one slot's constraints, without the cube and with it."""

_NO_HARM = OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS  # The model limits these on purpose.


def step(scene: Scene, on_cuda: bool, inputs: tuple[Float32[Array, "batch row"], Drive]) -> Float32[Array, "batch row"]:
    """A slot whose constraints do not fit gets NaN, as if it had diverged."""

    def one(row: Array, drive: Drive) -> Array:
        def substep(_: Array, data: mjx.Data) -> mjx.Data:
            halves = data.qpos[JOINTS] / 2
            aim = jnp.stack(aimed(drive.target, drive.turn, jnp.sin(halves), jnp.cos(halves), data.qvel))[None]
            return mjx.step(model, data.replace(mocap_pos=aim[:, :3], mocap_quat=aim[:, 3:]))

        positions, velocities, warm_start = scene.bodies(row)
        start = blank.replace(qpos=positions, qvel=velocities, qacc_warmstart=warm_start, ctrl=drive.servos)
        end = lax.fori_loop(0, scene.substeps, substep, start)
        after = jnp.concatenate([end.qpos, end.qvel, end.qacc_warmstart])
        return jnp.where(end._impl.overflow & ~int(_NO_HARM), jnp.nan, after)

    with jax.enable_x64(False):
        model, blank = _model(scene, on_cuda, len(inputs[0]))
        model = lax.optimization_barrier(model)  # Or XLA would fill its plainest arrays again in each substep.
        return jax.vmap(one)(*inputs)


@functools.lru_cache(maxsize=8)
def _model(scene: Scene, on_cuda: bool, slots: int) -> tuple[mjx.Model, mjx.Data]:
    model, device = mujoco.MjModel.from_xml_string(scene.mjcf), jax.local_devices()[0]
    modes: Any = warp.JaxCallableGraphMode
    contacts = slots * model.npair * _EACH_PAIR
    with jax.ensure_compile_time_eval():
        placed = mjx.put_model(model, device, impl="warp", graph_mode=modes.WARP if on_cuda else modes.NONE)
        blank = mjx.make_data(model, device, impl="warp", naconmax=contacts, njmax=ROWS[scene.has_cube])
    return placed.tree_replace({"opt._impl.warn_overflow": 0}), blank
