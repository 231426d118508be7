"""The step on MuJoCo's C engine, which releases the GIL. Each calling thread has simulations of its own."""

import functools
import threading

import mujoco
import numpy as np
from jaxtyping import Float32
from mujoco.batch import Batch

from visgym_jax.physics.model import DOWN, FINGERS, Scene

_CHUNK = 64


@functools.cache
def _model(scene: Scene) -> mujoco.MjModel:
    log = mujoco.MjLogConfig.get()
    if log.logfile == "MUJOCO_LOG.TXT":  # Unless the program has named a file, warnings go to the console alone.
        log.logto_file = False
        log.set()
    model = mujoco.MjModel.from_xml_string(scene.mjcf)
    # MuJoCo's automatic reset after a divergence would look like a normal step to the caller.
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    return model


@functools.lru_cache(maxsize=1024)
def _simulations(scene: Scene, thread: int) -> Batch:
    batch = Batch(_model(scene), _CHUNK, nthread=1)
    batch.bind("xpos")
    batch.bind("xquat")
    return batch


def step(
    scene: Scene,
    out: Float32[np.ndarray, "batch row"],
    inputs: tuple[Float32[np.ndarray, "batch row"], Float32[np.ndarray, "batch 4"]],
) -> None:
    rows, controls = inputs
    batch, cuts = _simulations(scene, threading.get_ident()), [scene.sizes[0], sum(scene.sizes)]
    hand = batch.model.body("hand").id
    for start in range(0, len(rows), _CHUNK):
        part, control = slice(start, start + _CHUNK), controls[start : start + _CHUNK]
        used, ids = slice(len(control)), np.arange(len(control))
        fields = [batch.bind(name)[used] for name in ("qpos", "qvel", "qacc_warmstart")]
        for field, values in zip(fields, np.split(rows[part], cuts, axis=1), strict=True):
            field[:] = values
        batch.forward(ids, mujoco.mjtStage.mjSTAGE_POS)
        turn = batch.xquat[used, hand] + DOWN
        batch.mocap_pos[used, 0] = batch.xpos[used, hand] + scene.stride * control[:, :3]
        batch.mocap_quat[used, 0] = turn / np.linalg.norm(turn, axis=1, keepdims=True)
        if scene.has_cube:
            batch.ctrl[used] = fields[0][:, FINGERS] + control[:, 3:]
        batch.step(ids, scene.substeps)
        with np.errstate(over="ignore"):  # The caller looks for a simulation that has diverged.
            out[part] = np.hstack(fields)
