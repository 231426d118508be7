"""The step on MuJoCo's C engine, which releases the GIL. Each calling thread has simulations of its own."""

import functools
import math
import threading

import mujoco
import numpy as np
from jaxtyping import Float32, Float64
from mujoco.batch import Batch

from visgym_jax.physics.coasting import aimed, place_path, product, turn_path, turned
from visgym_jax.physics.model import LINKS, Drive, Scene
from visgym_jax.runtime.compiling import compiled
from visgym_jax.runtime.lanes import formula

_CHUNK = 64

for _function in (aimed, place_path, product, turn_path, turned):
    formula(_function)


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
def _simulations(scene: Scene, thread: int) -> tuple[Batch, list[np.ndarray]]:
    batch = Batch(_model(scene), _CHUNK, nthread=1)
    return batch, [batch.bind(name) for name in ("qpos", "qvel", "qacc_warmstart", "mocap_pos", "mocap_quat", "ctrl")]


def step(
    scene: Scene, out: Float32[np.ndarray, "batch row"], inputs: tuple[Float32[np.ndarray, "batch row"], Drive]
) -> None:
    batch, fields = _simulations(scene, threading.get_ident())
    (rows, drive), spare = inputs, np.empty((2, len(LINKS)))
    for start in range(0, len(rows), _CHUNK):
        part, ids = slice(start, start + _CHUNK), np.arange(min(len(rows) - start, _CHUNK))
        *bodies, places, turns, servos = (field[: len(ids)] for field in fields)
        for field, values in zip([*bodies, servos], [*scene.bodies(rows[part]), drive.servos[part]], strict=True):
            field[:] = values
        wanted = np.hstack([drive.target[part], drive.turn[part]], dtype=float)
        for _ in range(scene.substeps):
            _aim(places, turns, wanted, bodies[0], bodies[1], spare)
            batch.step(ids)
        with np.errstate(over="ignore"):  # The caller looks for a simulation that has diverged.
            out[part] = np.hstack(bodies)


@compiled
def _aim(
    places: Float64[np.ndarray, "batch 1 3"],
    turns: Float64[np.ndarray, "batch 1 4"],
    wanted: Float64[np.ndarray, "batch 7"],
    angles: Float64[np.ndarray, "batch nq"],
    rates: Float64[np.ndarray, "batch nv"],
    spare: Float64[np.ndarray, "2 joints"],
) -> None:
    for slot in range(len(wanted)):
        for joint in range(spare.shape[1]):
            spare[0, joint], spare[1, joint] = math.sin(angles[slot, joint] / 2), math.cos(angles[slot, joint] / 2)
        aim = aimed(wanted[slot, :3], wanted[slot, 3:], spare[0], spare[1], rates[slot])
        for axis in range(3):
            places[slot, 0, axis] = aim[axis]
        for axis in range(4):
            turns[slot, 0, axis] = aim[3 + axis]
