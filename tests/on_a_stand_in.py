"""Programs for `test_devices.py`. Each needs a process of its own, in which JAX finds a stand-in for a GPU."""

import asyncio
import os
import pickle
import sys

import gymnasium
import jax
import numpy as np
import pytest

import visgym_jax as vg
from visgym_jax.adapters.trl import environment_factory
from visgym_jax.adapters.vagen import VisGymEnv
from visgym_jax.runtime.devices import on_host

MAZE, JIGSAW, MESHES = "maze_2d/easy", "jigsaw/easy", "mental_rotation_3d_objaverse/easy"


def clients_of(tree):
    return {device.client for leaf in jax.tree.leaves(tree) for device in leaf.devices()}


def win(chat, seed):
    turn = chat.reset([seed])[0]
    for _ in range(turn.env.max_steps):
        assert turn.messages and turn.env.distance(turn.state) >= 0
        if (turn := chat.step({0: turn.env.text.format(turn.env.oracle(turn.state))})[0]).done:
            break
    assert turn.reward == 1
    return turn


def beside_pytorch():
    """Any use of the untouchable stand-in raises."""
    with pytest.raises(AttributeError):
        jax.device_put(np.zeros(3))

    turn = win(vg.TextBatch(MAZE, goal=True), 0)
    view = turn.env.discrete
    assert view.mask(turn.state)[view.encode(view.decode(4))] and turn.env.action("stop").name == 1

    async def through_the_trainers():
        for_trl, for_vagen = environment_factory(MAZE)(), VisGymEnv({"task": MAZE})
        for_trl.reset(seed=0)
        await for_vagen.reset(0)
        for_trl.move(direction=0), await for_vagen.step("move(0)")

    asyncio.run(through_the_trainers())
    assert vg.evaluate(MAZE, lambda requests: ["stop"] * len(requests), 2)["rows"][0]["episodes"] == 2

    # Meshes are drawn on the threads that load them, and a set larger than its window is read at every reset.
    env = gymnasium.make(MESHES, sample_dir="meshes", window=2)
    assert env.get_prompt() and not env.jax_env.bank.skipped
    env.reset(seed=0)
    env = pickle.loads(pickle.dumps(env))
    env.reset(init_state=env.get_init_state())
    assert env.jax_env.holding(env.state).distance(env.state) > 0
    assert [env.step(action)[1] for action in env.solve()][-1] == 1

    vector = vg.VectorEnv(MAZE, 8, actions="flat")
    vector.reset(seed=0)
    assert vector.step(np.full(8, 4))[-1]["_final_obs"].all()
    assert vector.batch.oracle(vector.state).name.shape == (8,)


def beside_jax():
    """The user's own work is on the working stand-in, and begins only after a `TextBatch` has started JAX."""
    variables, settings = dict(os.environ), dict(jax.config.values)
    chat = vg.TextBatch(JIGSAW, num_generated=4)
    first = win(chat, 0)
    gpu, cpu = jax.devices()[0].client, jax.devices("cpu")[0].client
    assert gpu is not cpu and not jax.live_arrays() and jax.live_arrays("cpu")
    assert (dict(os.environ), dict(jax.config.values)) == (variables, settings)
    assert clients_of(jax.numpy.zeros(3)) == {gpu}

    # The user's environment stays where it is, and the chat plays the same episode on a copy.
    own = vg.make(JIGSAW, num_generated=4)
    count, second = len(jax.live_arrays()), win(vg.TextBatch(own), 0)
    assert clients_of(own) == {gpu} and clients_of(second.env) == {cpu} and len(jax.live_arrays()) == count
    assert second.messages == first.messages

    # What the chat hands out goes to the user's device in the user's jit, and in a batch.
    assert clients_of(jax.jit(lambda env, state: env.distance(state))(chat.env, first.state)) == {gpu}
    assert clients_of((vg.Batch(chat.env, 4), vg.MixedBatch([chat.env], [4]))) == {gpu}
    with jax.set_mesh(jax.sharding.Mesh(jax.devices(), ("slots",))):
        assert win(chat, 1).messages and clients_of(on_host(jax.numpy.zeros)(3)) == {cpu}
        assert clients_of(jax.jit(chat.env.distance)(first.state)) == {gpu}

    vector = vg.VectorEnv(MAZE, 2, device="gpu", resolution=36)
    vector.reset(seed=0)
    assert clients_of(vector.state) == {gpu} and not jax.config.jax_default_device
    on_gpu = vg.VectorEnv(JIGSAW, 2, device="gpu:0", num_generated=4)
    assert clients_of(on_gpu.batch) == {gpu}


def without_a_cpu():
    """`JAX_PLATFORMS` names the working stand-in alone."""
    assert win(vg.TextBatch(MAZE, kernels="jax"), 0).messages
    assert vg.VectorEnv(MAZE, 2, kernels="jax", resolution=36).reset(seed=0)[0].any()
    with pytest.raises(ValueError, match="JAX_PLATFORMS must name"):
        vg.VectorEnv(MAZE, 2, device="cpu")

    # The sliding blocks' reset needs no host. Their oracle does, and says what to set.
    env = vg.make("sliding_block/easy", kernels="jax")
    state = env.reset(jax.random.key(0))
    with pytest.raises(ValueError, match="Set JAX_PLATFORMS=cuda,cpu"):
        env.oracle(state)


def with_a_broken_gpu():
    """JAX raises only once, and then goes on with the CPU, so the error must reach the user."""
    with pytest.raises(RuntimeError, match="The GPU was started"):
        vg.TextBatch(MAZE)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
