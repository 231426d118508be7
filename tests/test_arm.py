"""The two arm tasks: instances, physics, oracle and picture."""

import json

import gymnasium
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from helpers import assert_same, assert_share, assert_uniform, difference, fresh, keys, make, one, play, reference_frame

from visgym_jax.physics import kinematics, model

REACH, PICK = "fetch_reach/hard", "fetch_pick_and_place/hard"
both = pytest.mark.parametrize("task_id", [REACH, PICK])
pick = pytest.mark.parametrize("task_id", [PICK])
substeps = pytest.mark.parametrize("options", [{}, {"substeps": 10}], ids=["20", "10"])
START = np.array([1.3419, 0.7491, 0.5347])
CUBE = [1.3419, 0.86, 0.4247]


def start(env, goal=(1.3, 0.7, 0.7), cube=CUBE):
    return env.from_init_state({"goal_pos": goal, "object_pos": cube})


def grip(state):
    return jax.device_get(state.task).grip.origin


def cube(state):
    return np.asarray(state.task.bodies.positions[model.CUBE_CENTRE])


def follow(env, state, until):
    for _ in range(env.max_steps):
        if until(state):
            return state
        state, _ = env.step(state, env.oracle(state))
    pytest.fail("The oracle did not get there within the cap.")


def lifted(env):
    return follow(env, start(env), lambda state: cube(state)[2] > 0.52)


def wins(env, state):
    return env.distance(follow(env, state, lambda state: state.done)) == 0


@both
def test_instances_follow_the_reference(task_id):
    env = make(task_id, filter_instances=False)
    states = fresh(env, 8192).task
    offsets, camera = np.asarray(states.goal) - START, np.asarray(states.camera)
    assert_uniform(np.floor(np.clip(offsets[:, :2], -0.149, 0.149) / 0.075), 16)
    assert_share(jax.vmap(env.task.solved)(states), 167 if task_id == REACH else 43, 1000)
    spreads = [10, 10, 0.1, *[0.1 if task_id == REACH else 0.2] * 3]
    np.testing.assert_allclose(abs(camera - [132, -14, 1.75, 1.3, 0.75, 0.55]).max(axis=0), spreads, rtol=0.01)
    if task_id == REACH:
        return assert_uniform(np.floor(np.clip(offsets[:, 2], -0.149, 0.149) / 0.075), 4)
    heights, away = np.asarray(states.goal[:, 2]) - 0.4247, states.bodies.positions[:, 9:11] - START[:2]
    assert_share(heights > 1e-5, 500_000, 1_000_000)
    assert_uniform(np.floor(heights[heights > 1e-5] / 0.09001), 5)
    assert 0.0999 < np.hypot(*away.T).min() < 0.101 and 0.149 < abs(away).max() < 0.1501


def test_kinematics_agree_with_mujoco():
    physical = mujoco.MjModel.from_xml_string(model.Scene(False, 20).mjcf)
    data, hand = mujoco.MjData(physical), physical.body("hand").id
    for data.qpos[:], data.qvel[:] in np.random.default_rng(0).uniform(-1.2, 1.2, (20, 2, 7)):
        mujoco.mj_forward(physical, data)
        pose, jacobian = kinematics.grip_pose(data.qpos), np.zeros((3, 7))
        np.testing.assert_allclose(pose.at(-model.GRIP), data.xpos[hand], atol=1e-6)
        np.testing.assert_allclose(pose.axes, kinematics.quaternion_axes(data.xquat[hand]), atol=1e-6)
        mujoco.mj_jac(physical, data, jacobian, None, pose.origin, hand)
        np.testing.assert_allclose(kinematics.grip_velocity(data.qpos, data.qvel), jacobian @ data.qvel, atol=1e-6)
    points = np.random.default_rng(0).uniform((1.19, 0.6, 0.41), (1.49, 0.9, 0.875), (200, 3)).astype(np.float32)
    reached = jax.jit(jax.vmap(lambda point: kinematics.grip_pose(kinematics.reaching(point)).origin))(points)
    np.testing.assert_allclose(reached, points, atol=1e-4)


@pytest.mark.parametrize("task_id", [REACH])
@substeps
def test_hand_speeds_up_coasts_and_stops_at_the_table(task_id, options):
    env = make(task_id, **options)
    state, places = start(env), [START[1]]
    for stride in (1, 1, 1, 0, 0):
        state, _ = play(env, state, [("move", 0, stride, 0)])
        places.append(grip(state)[1])
    np.testing.assert_allclose(np.diff(places), [0.0308, 0.0334, 0.0331, 0.0023, -0.0003], atol=0.001)
    assert grip(play(env, state, [("move", 0, 0, -1)] * 9)[0])[2] == pytest.approx(0.4153, abs=0.003)


@pick
@substeps
def test_cube_is_held_by_friction_and_falls_when_let_go(task_id, options):
    env = make(task_id, **options)
    held, _ = play(env, lifted(env), [("move", 0, 0, 0)] * 5)
    assert cube(held)[2] > 0.5
    dropped, _ = play(env, held, [("gripper", 0)] + [("move", 0, 0, 0)] * 9)
    assert cube(dropped)[2] == pytest.approx(0.4247, abs=0.004)
    assert wins(env, dropped._replace(steps=np.int32(0)))


@pick
@substeps
def test_cube_is_pushed_and_tips_off_the_table(task_id, options):
    env = make(task_id, max_steps=40, **options)
    low, _ = play(env, start(env), [("move", 0, 0, -0.85)] * 4)
    pushed, _ = play(env, low, [("move", 0, 0.6, 0)] * 7)
    assert cube(pushed)[1] > CUBE[1] + 0.04 and cube(pushed)[2] > 0.42
    fallen, upright = pushed, []
    for stride in [0.35] * 20 + [0] * 8:
        fallen, _ = play(env, fallen, [("move", 0, stride, 0)])
        upright.append(kinematics.quaternion_axes(np.asarray(fallen.task.bodies.positions[model.CUBE_TURN]))[2, 2])
    assert cube(fallen)[2] < 0.1 and min(upright) < 0.95
    with pytest.raises(ValueError, match="no way to win"):
        env.solve(fallen)


@pick
def test_oracle_tries_again_after_a_missed_grasp(task_id):
    env = make(task_id)
    closing = follow(env, start(env), lambda state: state.task.command < 0)
    moved = closing.task.bodies.positions.at[9].add(0.08)
    missed = closing._replace(task=closing.task._replace(bodies=closing.task.bodies._replace(positions=moved)))
    assert env.text.format(env.oracle(missed)) == "('gripper', 0)"
    assert wins(env, missed)


@pytest.mark.slow
@both
def test_no_actions_lead_to_a_state_that_is_not_finite(task_id):
    """Each slot repeats extreme actions, which stretches the arm and rams the table and the cube."""
    env = make(task_id)

    def move(number, states):
        actions = jax.vmap(env.sample_action)(jax.random.split(jax.random.key(number // 25), 24), states)
        extreme = actions._replace(args=jnp.sign(actions.args))
        return jax.vmap(env.step)(states, extreme)[0]._replace(steps=states.steps)

    states = jax.jit(lambda: jax.lax.fori_loop(0, 200, move, jax.vmap(env.reset)(keys(24))))()
    assert all(np.isfinite(leaf).all() for leaf in states.task.bodies)
    assert abs(states.task.bodies.positions[:, :7] - start(env).task.bodies.positions[:7]).max() > 1


@pick
@substeps
def test_engine_that_diverges_leaves_the_bodies_at_rest(task_id, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = make(task_id, **options)
    state = start(env)
    bodies = state.task.bodies._replace(velocities=np.full(15, 1e30, np.float32))
    wild = state._replace(task=state.task._replace(bodies=bodies))
    assert_same(play(env, wild, [("move", 1, 0, 0)])[0].task, state.task)
    assert not list(tmp_path.iterdir())  # MuJoCo would log it in the working folder.


@pick
@pytest.mark.parametrize(
    "change", [{"goal_pos": [2, 0.7, 0.5]}, {"goal_pos": [1.3, 0.7, 0.1]}, {"object_pos": [1.3, 0.7, 0.6]}]
)
def test_goal_or_cube_outside_the_workspace_is_refused(task_id, change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} .* is outside the workspace"):
        make(task_id).from_init_state({"goal_pos": [1.3, 0.7, 0.5], "object_pos": CUBE} | change)


@pick
def test_stored_episode_goes_on_as_it_would_have(task_id):
    env = make(task_id)
    state = lifted(env)
    loaded = env.from_init_state(json.loads(json.dumps(env.to_init_state(state))))
    assert_same(play(env, loaded, [("move", 1, 0, 1)])[0].task, play(env, state, [("move", 1, 0, 1)])[0].task)


@pytest.mark.slow
@both
def test_places_do_not_depend_on_how_the_arithmetic_is_fused(task_id):
    """Their last bit can decide the split."""
    generate = jax.vmap(make(task_id).task.generate)
    fused, plain = jax.jit(generate)(keys(512)), generate(keys(512))
    assert_same((fused.goal, fused.bodies), (plain.goal, plain.bodies))


@both
def test_gymnasium_observes_the_references_dictionary(task_id):
    gym = gymnasium.make(task_id, resolution=128)
    gym.reset(init_state={"goal_pos": [1.3, 0.7, 0.7], "object_pos": CUBE})
    seen, *_, info = gym.step("('move', [0, 0, 1])")
    assert gym.observation_space.contains(seen) and seen["observation"].shape == (10 if task_id == REACH else 25,)
    np.testing.assert_allclose(seen["observation"][:3], START + np.array([0, 0, 0.03]), atol=0.003)
    np.testing.assert_allclose(seen["achieved_goal"], seen["observation"][:3] if task_id == REACH else CUBE, atol=1e-3)
    assert info["distance_to_goal"] == pytest.approx(np.linalg.norm(seen["achieved_goal"] - seen["desired_goal"]))
    assert seen["observation"][-3] > 0.005  # The hand's upward speed.


@pick
def test_cube_and_marker_show_in_a_small_frame(task_id):
    env, states = make(task_id, resolution=128), one(fresh(make(task_id), 1024), slice(256))
    positions = states.task.bodies.positions.copy()
    positions[:, 11] = -5
    frames = np.asarray(jax.vmap(env.render)(states), int)
    no_cube = states._replace(task=states.task._replace(bodies=states.task.bodies._replace(positions=positions)))
    cube_pixels = (abs(frames - jax.vmap(env.render)(no_cube)).max(axis=-1) > 60).sum(axis=(1, 2))
    marker_pixels = (frames[..., 0] - frames[..., 1:].max(axis=-1) > 60).sum(axis=(1, 2))
    assert np.quantile(cube_pixels, 0.02) >= 30
    assert (marker_pixels >= 15).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("task_id", "options"), [(REACH, {}), (PICK, {}), (REACH, {"use_follow_camera": False})])
def test_filter_leaves_out_markers_that_the_picture_hides(task_id, options):
    env = make(task_id, resolution=128, filter_instances=False, **options)

    def marker_pixels(states):
        frames = np.asarray(jax.vmap(env.render)(states), int)
        return (frames[..., 0] - frames[..., 1:].max(axis=-1) > 40).sum(axis=(1, 2))

    every, kept = fresh(env, 400), fresh(make(task_id, **options), 400)
    left_out = np.asarray((every.task.goal != kept.task.goal).any(axis=1) & ~jax.vmap(env.task.solved)(every.task))
    shown = marker_pixels(every)
    assert (shown == 0).sum() >= 8 and marker_pixels(kept).min() >= 3
    assert np.quantile(shown[left_out], 0.75) < np.median(shown) / 4


@pytest.mark.parametrize("task_id", [REACH])
def test_picture_has_the_references_palette(task_id):
    """The reference's frame has a goal and a camera of its own, so the shares of its colours are compared."""
    env = make(task_id)
    ours, theirs = np.asarray(env.render(start(env))), reference_frame("fetch_reach")
    assert ours.shape == theirs.shape
    assert difference(np.sort(ours.reshape(-1, 3), axis=0), np.sort(theirs.reshape(-1, 3), axis=0)) < 15
