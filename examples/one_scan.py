"""An actor-critic that learns a maze from pixels. A whole run is one `scan`, and `vmap` runs several seeds at once."""

import argparse

import jax
import jax.numpy as jnp
import optax

import visgym_jax as vg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--updates", type=int, default=1500)
args = parser.parse_args()

SLOTS, HORIZON, DISCOUNT, WIDTH = 64, 4, 0.8, 128
task = {"maze_width": 7, "maze_height": 7, "resolution": 21}
batch = vg.Batch(vg.make("maze_2d/easy", **task), SLOTS, shaping=1.0)
test = vg.Batch(vg.make("maze_2d/easy", split="test", **task), 256, auto_reset=False)
codec, optimiser = batch.codec, optax.adam(optax.linear_schedule(2e-3, 0, args.updates))


def initial(key):
    inputs, outputs = 3 * task["resolution"] ** 2, 1 + sum(codec.sizes)
    hidden = jax.random.normal(key, (inputs, WIDTH)) / inputs**0.5
    return {"hidden": hidden, "bias": jnp.zeros(WIDTH), "out": jnp.zeros((WIDTH, outputs))}


def network(params, frames):
    """The value, and the log probabilities of each place's choices. Those that the task lacks are masked."""
    pixels = (frames.reshape(*frames.shape[:-3], -1) - 192.0) / 128
    out = jax.nn.relu(pixels @ params["hidden"] + params["bias"]) @ params["out"]
    logits = out[..., 1:].reshape(*out.shape[:-1], len(codec.sizes), -1)
    return out[..., 0], jax.nn.log_softmax(jnp.where(codec.mask()[0], logits, -1e9))


def sampling(params, key, state, frames):
    return params, codec.decode(jax.random.categorical(key, network(params, frames)[1]))


def loss(params, played, last_frames):
    values, log_probs = network(params, jnp.concatenate([played.frames, last_frames[None]]))
    later = jax.lax.stop_gradient(values[1:]) * ~played.steps.done
    errors = played.steps.shaped_reward + DISCOUNT * later - values[:-1]
    taken = jnp.take_along_axis(log_probs[:-1], codec.encode(played.actions)[..., None], axis=-1).sum(axis=(-2, -1))
    exploration = jnp.where(codec.mask()[0], log_probs, 0).sum(axis=(-2, -1))  # It keeps every choice alive.
    return (errors**2 / 2 - jax.lax.stop_gradient(errors) * taken).mean() - 0.002 * exploration.mean()


def update(carry, key):
    params, moments, state = carry
    state, _, played = vg.rollout(batch, sampling, state, key, HORIZON, params, keep_frames=True)
    changes, moments = optimiser.update(jax.grad(loss)(params, played, batch.render(state.episodes)), moments)
    return (optax.apply_updates(params, changes), moments, state), None


def score(params, key):
    state, _ = test.reset(jax.random.key(0))
    return vg.rollout(test, sampling, state, key, test.env.max_steps, params)[2].steps.reward.sum(axis=0).mean()


def train(key):
    keys = jax.random.split(key, 4 + args.updates)
    first = initial(keys[0])
    (params, *_), _ = jax.lax.scan(update, (first, optimiser.init(first), batch.reset(keys[1])[0]), keys[4:])
    return score(first, keys[2]), score(params, keys[3])


scores = jax.jit(jax.vmap(train))(jax.vmap(jax.random.key)(jnp.arange(args.seeds)))
for seed, (before, after) in enumerate(zip(*scores, strict=True)):
    print(f"Seed {seed} wins {before:.0%} of the test mazes before training, and {after:.0%} after.")
