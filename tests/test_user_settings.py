"""A user's strict JAX settings hold in their code, and do not break ours. Nor does their fork hang."""

import contextlib

import jax
import jax.numpy as jnp
import pytest
from every_task import ARM, a_few_tasks
from helpers import make, mesh_folder, python

import visgym_jax as vg

KEY = jax.random.key(0)


@contextlib.contextmanager
def strict():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"), jax.transfer_guard("disallow"):
        yield


@a_few_tasks
def test_a_gradient_through_the_gpus_code_is_lowered_under_strict_settings(task_id):
    engine = {"physics": "mujoco"} if task_id.startswith(ARM) else {}  # MJX takes too long to trace.
    batch = vg.Batch(make(task_id, resolution=128, kernels="jax", **engine), 2)

    def loss(scale, batch, state):
        actions = batch.oracle(state)
        state, step = batch.step(state, actions._replace(args=scale * actions.args))
        return scale * step.observation.astype(float).mean() + jax.vmap(batch.env.distance)(state.episodes).sum()

    slots = jax.ShapeDtypeStruct((2,), jnp.int32)
    episodes = jax.tree.map(lambda leaf: leaf.update(shape=(2, *leaf.shape)), batch.env.state_shapes)
    state = vg.BatchState(
        episodes, slots, jax.ShapeDtypeStruct((2, 2), jnp.uint32), slots, slots.update(dtype=jnp.float32)
    )
    with strict():
        assert jax.jit(jax.grad(loss)).lower(1.0, batch, state).out_info.shape == ()


def test_the_users_own_code_stays_strict():
    batch = vg.Batch(make("maze_2d/easy"), 4, pixels=False)
    state, _ = batch.reset(KEY)

    def careless(carry, key, state, observation):
        return state.seeds[:, :1] + state.seeds[0], batch.oracle(state)

    with strict():
        with pytest.raises(ValueError, match="jax_numpy_rank_promotion='raise'"):
            vg.rollout(batch, careless, state, KEY, 2)
        with pytest.raises(jax.errors.JaxRuntimeError, match="Disallowed host-to-device transfer"):
            batch.oracle(jax.device_get(state))


EVERY_SURFACE = """
import gymnasium, jax, numpy as np, visgym_jax as vg
key = jax.random.key(0)
settings = dict(jax_numpy_rank_promotion="raise", jax_numpy_dtype_promotion="strict", jax_transfer_guard="disallow",
                jax_debug_nans=True, jax_debug_infs=True, jax_legacy_prng_key="error")
for name, value in settings.items():
    jax.config.update(name, value)
before = dict(jax.config.values)

vg.make("mental_rotation_3d_objaverse/easy", sample_dir="meshes", resolution=128)  # Its loader draws, in threads.
task, small = "maze_2d/easy", dict(maze_width=5, maze_height=5)
env = vg.make(task, **small)
state = env.from_init_state(env.to_init_state(env.reset(key)))
for move in env.solve(state):
    state, step = env.step(state, env.discrete.decode(env.discrete.encode(env.action(*move))))
gym = gymnasium.make(task, **small)
gym.reset(seed=0)
chat = vg.TextBatch(task, **small)
assert chat.reset(seeds=[0])[0].messages
vector = vg.VectorEnv(task, 32, actions="flat", **small)
vector.reset(seed=0)
print(step.reward, [gym.step(text) for text in gym.solve()][-1][1], chat.step({0: "('stop', 'stop')"})[0].done,
      vector.step(np.full(32, 4))[2].all(), dict(jax.config.values) == before)
"""


@pytest.mark.slow
def test_settings_for_the_whole_process_work_on_every_surface(tmp_path):
    mesh_folder(tmp_path / "meshes", 1)
    printed = python("-W", "error::UserWarning", "-c", EVERY_SURFACE, cwd=tmp_path)
    assert printed.split() == ["1.0", "1.0", "True", "True", "True"]


FORKS = """
import multiprocessing, gymnasium, jax, visgym_jax as vg

def report(work):
    try:
        work()
        print("works", flush=True)
    except RuntimeError as error:
        print("spawn" if "get_context('spawn')" in str(error) else error, flush=True)

def in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=report, args=(work,))
    child.start()
    child.join(60)
    child.kill()

def start():
    gym = gymnasium.make("matchstick_rotation/easy")
    gym.reset(seed=0)
    return gym

in_a_fork(start)
key = jax.random.key(0)
in_a_fork(start)
gym, env = start(), vg.make("matchstick_rotation/easy")
batch, count = vg.Batch(env, 2), jax.jit(lambda batch: batch.num_envs)
env.reset(key), count(batch)
for work in (gym.reset, lambda: env.reset(key), lambda: count(batch)):
    in_a_fork(work)
report(gym.reset)
"""


@pytest.mark.slow
def test_a_fork_works_before_jax_has_started_and_raises_after(tmp_path):
    assert python("-c", FORKS, cwd=tmp_path).split() == ["works", *["spawn"] * 4, "works"]
