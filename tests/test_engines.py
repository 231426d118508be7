"""The arm's three engines give one result, and Warp works wherever a step can be put."""

import functools
import socket
import subprocess
import sys

import jax
import mujoco
import numpy as np
import pytest
from arms import SLOTS, count_wins, moves, oracle, ram, started, stepper
from helpers import assert_same, make
from hypothesis import given
from hypothesis import strategies as st
from jax.sharding import PartitionSpec
from scipy.spatial.transform import Rotation

import visgym_jax as vg
from visgym_jax.physics import model, warp_engine
from visgym_jax.physics.coasting import place_path, turn_path
from visgym_jax.physics.kinematics import grip_pose
from visgym_jax.tasks.arm import START_ANGLES

REACH, PICK = "fetch_reach", "fetch_pick_and_place"
SCENE = model.Scene(True, 20)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
on_mjx = pytest.mark.parametrize("physics", [pytest.param(name, marks=pytest.mark.slow) for name in ("jax", "warp")])


@functools.cache
def physical(scene):
    return mujoco.MjModel.from_xml_string(scene.mjcf)


def simulated(positions, velocities=0):
    """What MuJoCo's C engine makes of a state."""
    data = mujoco.MjData(physical(model.Scene(len(positions) > 7, 20)))
    data.qpos, data.qvel = positions, velocities
    mujoco.mj_forward(data.model, data)
    return data


def random_turns(rng, count=None):
    return Rotation.random(count, rng).as_quat(scalar_first=True)


@given(seeds)
def test_hands_path_is_mujocos(rng):
    angles, rates, moment = rng.uniform(-4, 4, 7), 2 * rng.normal(size=7), 1e-4
    hands = [simulated(angles + time * rates).body("hand") for time in (-moment, 0, moment)]
    before, now, after = (np.hstack([hand.xpos - model.TORSO, hand.xquat]) for hand in hands)
    expected = [now, (after - before) / (2 * moment), (after - 2 * now + before) / moment**2]
    joints = np.sin(angles / 2), np.cos(angles / 2), rates
    np.testing.assert_allclose(np.transpose([*place_path(*joints), *turn_path(*joints)]), expected, atol=1e-4)


def with_bodies(states, positions, velocities):
    bodies = model.Bodies(np.float32(positions), np.float32(velocities), np.zeros_like(velocities, np.float32))
    return states._replace(task=states.task._replace(bodies=bodies))


def played(task, states, actions, counts):
    """Each slot's state after its own number of steps on the C engine."""
    for number in range(counts.max()):
        after = stepper(task, "mujoco", 20)(states, actions(states))[0]._replace(steps=states.steps)
        going = (number < counts) & ~after.done
        states = jax.tree.map(lambda new, old, going=going: np.where(going, new.T, old.T).T, after, states)
    return states


def situation(task, name, rng):
    states = started(task, seed=int(rng.integers(1000)))
    positions, velocities, _ = map(np.array, states.task.bodies)
    if name == "swinging":
        positions[:, model.JOINTS] += rng.uniform(-0.3, 0.3, (SLOTS, 7)) - [0, 0.4, 0, 0, 0, 0, 0]
        positions[:, model.CUBE_CENTRE] += 1  # It spins in the air, clear of everything.
        positions[:, model.CUBE_TURN] = random_turns(rng, SLOTS)[:, : positions[:, model.CUBE_TURN].shape[1]]
        velocities = rng.normal(size=velocities.shape)
        velocities[:, model.FINGERS] = 0
        velocities[:, model.CUBE_TURN] *= 10
        return with_bodies(states, positions, velocities)
    if name == "at a limit":
        limited = np.flatnonzero(physical(make(f"{task}/hard").task.scene).jnt_limited)
        for slot in range(SLOTS):
            joint, end = limited[slot // 2 % len(limited)], slot % 2
            excess = (2 * end - 1) * rng.uniform(0, 0.004)
            positions[slot, joint] = physical(SCENE).jnt_range[joint, end] + excess
            velocities[slot, joint] = 50 * excess
        return with_bodies(states, positions, velocities)
    if name == "pressing":
        down = moves(np.column_stack([rng.uniform(-0.3, 0.3, (SLOTS, 2)), -np.ones(SLOTS)]))
        return played(task, states, lambda _: down, rng.integers(5, 8, SLOTS))
    if name == "grasping":
        return played(task, states, oracle(task), rng.integers(7, 14, SLOTS))
    if name == "palming":
        grip = grip_pose(START_ANGLES).origin
        positions[:, model.FINGERS], velocities[:, 11] = 0.05, 1
        positions[:, model.CUBE_CENTRE] = grip + rng.uniform((-0.005, -0.005, 0.025), (0.005, 0.005, 0.03), (SLOTS, 3))
        return with_bodies(states, positions, velocities)
    # The cube's centre starts just past the table's edge.
    positions[:, 10] = model.TABLE[0][1] + model.TABLE[1][1] + rng.uniform(0.002, 0.012, SLOTS)
    positions[:, model.CUBE_TURN] = Rotation.from_rotvec(np.outer(rng.uniform(-1, 1, SLOTS), [0, 0, 1])).as_quat(
        scalar_first=True
    )
    counts = rng.integers(1, 3, SLOTS) if name == "tipping" else rng.integers(11, 20, SLOTS)
    return played(task, with_bodies(states, positions, velocities), lambda _: moves(0), counts)


def touches(data, first, second):
    names = [{data.model.geom(geom).name for geom in contact.geom} for contact in data.contact]
    return {first, second} in names


def is_at_a_limit(data):
    return (data.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT.value).any()


# What must hold of most of a situation's states, for it to test what it is named after.
SIGNS = {
    "swinging": lambda data: abs(data.qvel).max() > 0.5,
    "at a limit": is_at_a_limit,
    "pressing": lambda data: touches(data, "left", "table"),
    "grasping": lambda data: touches(data, "left", "cube") and touches(data, "right", "cube"),
    "palming": lambda data: touches(data, "palm", "cube"),
    "tipping": lambda data: touches(data, "cube", "table") and abs(data.qvel[12:]).max() > 0.5,
    "landing": lambda data: touches(data, "cube", "floor"),
}
SITUATIONS = [(REACH, name) for name in list(SIGNS)[:3]] + [(PICK, name) for name in SIGNS]


def assert_agrees_with_c_engine(task, name, physics, substeps, seed):
    """In no slot are the grip or the cube 5 mm apart, and on Warp most slots differ by rounding alone.

    MJX's JAX implementation finds other contact points, and solves less exactly. That shows most when the
    cube strikes the floor or a joint its limit, and there it may be 12 mm off.
    """
    rng = np.random.default_rng(seed)
    states = situation(task, name, rng)
    assert np.mean([SIGNS[name](simulated(*bodies[:2])) for bodies in zip(*states.task.bodies, strict=True)]) >= 0.5
    actions = moves(rng.uniform(-1, 1, (SLOTS, 3)))
    ours, theirs = (stepper(task, own, substeps)(states, actions)[0].task.bodies for own in (physics, "mujoco"))
    assert ours.velocities.any(axis=1).all()  # A slot that had diverged would be at rest.
    points = [
        np.hstack([grip_pose(bodies.positions[:, model.JOINTS].T).origin.T, bodies.positions[:, model.CUBE_CENTRE]])
        for bodies in (ours, theirs)
    ]
    typical = np.median(abs(ours.positions - theirs.positions).max(axis=1))
    is_violent = name in ("landing", "at a limit")
    assert typical < {"warp": 2e-5, "jax": 0.01}[physics]
    assert abs(points[0] - points[1]).max() < (0.012 if is_violent and physics == "jax" else 0.005)


@on_mjx
@pytest.mark.parametrize(("task", "name"), SITUATIONS)
def test_a_step_agrees_with_the_c_engine(task, name, physics):
    assert_agrees_with_c_engine(task, name, physics, substeps=20, seed=0)


@on_mjx
@pytest.mark.parametrize("task", [PICK])
def test_oracle_wins(task, physics):
    assert count_wins(task, stepper(task, physics, 20), seed=0) == SLOTS


@on_mjx
@pytest.mark.parametrize("task", [REACH, PICK])
def test_extreme_actions_never_make_it_diverge_or_overflow(task, physics):
    for states in ram(task, stepper(task, physics, 20), count=24, seed=0):
        assert states.task.bodies.velocities.any(axis=1).all()  # A slot that had diverged would be at rest.


@on_mjx
@pytest.mark.parametrize("task", [PICK])
def test_a_slot_that_diverges_is_left_at_rest_and_harms_no_other(task, physics):
    states, step = started(task), stepper(task, physics, 20)
    positions, velocities, _ = map(np.array, states.task.bodies)
    velocities[0] = 1e30
    after, usual = (step(own, moves(1))[0].task.bodies for own in (with_bodies(states, positions, velocities), states))
    assert_same([x[0] for x in after], [x[0] for x in states.task.bodies])
    assert_same([x[1:] for x in after], [x[1:] for x in usual])


@pytest.mark.slow
@pytest.mark.parametrize("task", [REACH])
def test_a_slot_whose_constraints_overflow_warps_buffer_is_left_at_rest(task, monkeypatch):
    """There is room for the weld alone, and half of the hands press on the table."""
    monkeypatch.setattr(warp_engine, "ROWS", {False: 8})
    monkeypatch.setattr(warp_engine, "_model", warp_engine._model.__wrapped__)
    presses = np.arange(SLOTS) % 2 == 0
    states = played(task, started(task), lambda _: moves([0, 0, -1]), np.where(presses, 6, 0))
    env = make(f"{task}/hard", physics="warp", max_steps=19)  # No other test has compiled this one.
    after, usual = (
        step(states, moves([0, 0, -1]))[0].task.bodies for step in (jax.vmap(env.step), stepper(task, "mujoco", 20))
    )
    assert_same(after.positions[presses], states.task.bodies.positions[presses])
    assert not after.velocities[presses].any()
    np.testing.assert_allclose(after.positions[~presses], usual.positions[~presses], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("task", [REACH])
def test_warp_runs_in_a_mixed_batch_under_scan_vmap_and_shard_map(task):
    def hands(physics):
        envs = [make(f"{task}/hard", physics=physics, max_steps=2), make("maze_2d/easy")]
        batch = vg.MixedBatch(envs, [2, 1], pixels=False)

        def play(state, key):
            def step(state, own):
                state, result = batch.step(state, batch.sample_actions(own, state))
                return state, result.final_state[0].task.bodies.positions

            return jax.lax.scan(step, state, jax.random.split(key, 3))[1]

        mesh, keys = jax.sharding.Mesh(jax.devices()[:2], "devices"), jax.random.split(jax.random.key(0), 4)
        everywhere = jax.shard_map(
            jax.vmap(play), mesh=mesh, in_specs=(spec := PartitionSpec("devices")), out_specs=spec
        )
        return np.asarray(jax.jit(everywhere)(jax.vmap(batch.reset)(keys)[0], keys))

    found = hands("warp")
    np.testing.assert_allclose(found, hands("mujoco"), atol=1e-4)
    assert len(np.unique(found.reshape(-1, 7), axis=0)) == 4 * 3 * 2


@pytest.mark.parametrize("task", [REACH])
@pytest.mark.parametrize(
    ("options", "platform", "engine"),
    [
        ({}, "cpu", "mujoco"),
        ({}, "cuda", "warp"),
        ({}, "tpu", "jax"),
        ({"kernels": "jax"}, "cuda", "jax"),
        ({"kernels": "jax"}, "cpu", "jax"),
        ({"kernels": "jax", "physics": "mujoco"}, "cpu", "mujoco"),
        ({"physics": "mjx"}, "cuda", "jax"),
        ({"physics": "warp"}, "cpu", "warp"),
    ],
)
def test_options_and_the_device_pick_the_engine(task, options, platform, engine, monkeypatch):
    used = []
    for name, module in (("jax", "mjx_engine"), ("warp", "warp_engine")):
        monkeypatch.setattr(
            f"visgym_jax.physics.{module}.step", lambda *own, name=name: used.append(name) or own[-1][0]
        )
    env = make(f"{task}/hard", max_steps=18, **options)
    traced = jax.jit(env.step).trace(env.state_shapes, env.action("stop"))
    used += ["mujoco"] * ("callback" in traced.lower(lowering_platforms=(platform,)).as_text())
    assert used == [engine]


SECOND_PROCESS = """
import sys, jax
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])
jax.devices()  # Each process waits here for the other.
if jax.process_index() == 1:
    from visgym_jax.physics import mjx_engine, model
    arrays = jax.tree.leaves(mjx_engine._model(model.Scene(False, 20)))
    jax.jit(lambda: arrays).lower()
"""


@pytest.mark.slow
def test_mjx_model_can_be_used_by_a_second_process():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-c", SECOND_PROCESS, address]
    children = [subprocess.Popen([*command, rank], stderr=subprocess.PIPE, text=True) for rank in "10"]
    try:
        for child in children:
            errors = child.communicate(timeout=120)[1]
            assert child.returncode == 0, errors
    finally:
        for child in children:
            child.kill()
