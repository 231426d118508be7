"""Your own jitted loop: REINFORCE on a linear policy over pixels, with a checkpoint after each update."""

import tempfile

import jax
import jax.numpy as jnp

import visgym_jax as vg

env = vg.make("maze_2d/easy", resolution=36)
view = env.discrete


def logits(weights, frames):
    return (frames.reshape(len(frames), -1) / 255 - 0.5) @ weights


def policy(weights, key, state, frames):
    return weights, view.decode(jax.random.categorical(key, logits(weights, frames)))


@jax.jit
def update(batch, loop):
    key, own = jax.random.split(loop["key"])
    state, _, seen = vg.rollout(batch, policy, loop["state"], own, num_steps=8, carry=loop["weights"])
    before, actions, after = jax.tree.map(
        lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), (seen.states, seen.actions, seen.steps.final_state)
    )
    gains = jax.vmap(env.distance)(before) - jax.vmap(env.distance)(after)

    def objective(weights):  # The rollout kept states, so the frames are drawn again here.
        chances = jax.nn.log_softmax(logits(weights, batch.render(before)))
        return (gains * chances[jnp.arange(len(gains)), view.encode(actions)]).mean()

    return {"weights": loop["weights"] + 0.01 * jax.grad(objective)(loop["weights"]), "state": state, "key": key}


def train(folder, updates):
    batch = vg.Batch(env, num_envs=64)
    state, _ = batch.reset(jax.random.key(0))
    loop = {"weights": jnp.zeros((36 * 36 * 3, view.num_actions)), "state": state, "key": jax.random.key(1)}
    done, batch, loop = vg.restore_checkpoint(folder, batch, loop)
    print(f"Went on from step {done}.")
    for step in range(done + 1, updates + 1):
        loop = update(batch, loop)
        vg.save_checkpoint(folder, step, batch, loop)


with tempfile.TemporaryDirectory() as folder:
    train(folder, 2)
    train(folder, 4)
