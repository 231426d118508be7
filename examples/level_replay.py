"""Prioritised level replay (Jiang et al., 2021) with edited levels (Parker-Holder et al., 2022), on the sparse reward.

A buffer keeps the levels on which the policy has most to learn. Each round plays some of them again, some of their
mutants and some new ones. To stay short, the policy is a small actor-critic on `env.observe`.
"""

import argparse

import jax
import jax.numpy as jnp
import optax

import visgym_jax as vg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=1500)
args = parser.parse_args()

SLOTS, BUFFER, REACH = 192, 2048, 2
env, test_env = (vg.make("maze_2d/easy", split=split) for split in ("train", "test"))
batch, test_batch = (vg.Batch(each, SLOTS, auto_reset=False, pixels=False) for each in (env, test_env))
optimiser = optax.adam(3e-3)


def logits_and_value(params, state):
    """From the walls round the agent, and the way to the target."""
    seen = env.observe(state)
    walls = jax.lax.dynamic_slice(jnp.pad(seen["walls"], REACH, constant_values=1), seen["agent"], [2 * REACH + 1] * 2)
    offset = seen["target"] - seen["agent"]
    features = jnp.hstack([2.0 * walls.ravel() - 1, offset / 3, jnp.sign(offset), 3.0 * (offset == 0).all(), 1.0])
    outputs = jnp.tanh(features @ params["hidden"]) @ params["out"]
    return jax.nn.log_softmax(outputs[:-1]), outputs[-1]


def policy(params, key, state, _):
    logits, _ = jax.vmap(logits_and_value, (None, 0))(params, state.episodes)
    return params, env.discrete.decode(jax.random.categorical(key, logits))


def loss_and_scores(params, trajectory):
    """A level's score is its mean positive advantage: how much better it went than the policy had expected."""
    logits, values = jax.vmap(jax.vmap(logits_and_value, (None, 0)), (None, 0))(params, trajectory.states)
    is_live, rewards = ~trajectory.states.done, trajectory.steps.reward
    returns = rewards.sum(axis=0) * 0.97 ** (rewards.argmax(axis=0) - jnp.arange(env.max_steps)[:, None])
    advantages = jax.lax.stop_gradient(returns - values)
    log_probs = jnp.take_along_axis(logits, env.discrete.encode(trajectory.actions)[..., None], axis=-1)[..., 0]
    losses = -advantages * log_probs + 0.5 * (returns - values) ** 2 - 0.003 * logits.mean(axis=-1)
    return losses.mean(where=is_live), jax.nn.relu(advantages).mean(axis=0, where=is_live)


@jax.jit
def one_round(params, optimiser_state, levels, scores, key):
    keys, third = jax.random.split(key, 6), SLOTS // 3
    ranks = (-scores).argsort().argsort() + 1
    picks = jax.random.choice(keys[0], BUFFER, (2 * third,), replace=False, p=ranks**-0.5 / (ranks**-0.5).sum())
    replayed, parents = (
        jax.tree.map(lambda leaf, own=own: leaf[own], levels) for own in (picks[:third], picks[third:])
    )
    mutants = jax.vmap(env.mutate)(jax.random.split(keys[1], third), parents)
    new = jax.vmap(env.reset)(jax.random.split(keys[2], third), jax.random.uniform(keys[3], (third,)))
    played = jax.tree.map(lambda *leaves: jnp.concatenate(leaves), replayed, mutants, new)

    state, _ = batch.reset(keys[4], levels=played)
    *_, trajectory = vg.rollout(batch, policy, state, keys[5], env.max_steps, params)
    grads, new_scores = jax.grad(loss_and_scores, has_aux=True)(params, trajectory)
    changes, optimiser_state = optimiser.update(grads, optimiser_state)

    # The replayed levels get their new scores, and then the best of all levels stay.
    scores = jnp.concatenate([scores.at[picks[:third]].set(new_scores[:third]), new_scores[third:]])
    scores, kept = jax.lax.top_k(scores, BUFFER)
    levels = jax.tree.map(lambda old, own: jnp.concatenate([old, own[third:]])[kept], levels, played)
    return optax.apply_updates(params, changes), optimiser_state, levels, scores


keys = jax.random.split(jax.random.key(0), 4)
params = {"hidden": jax.random.normal(keys[0], ((2 * REACH + 1) ** 2 + 6, 128)) / 5, "out": jnp.zeros((128, 6))}
levels = jax.vmap(env.reset, (0, None))(jax.random.split(keys[1], BUFFER), 0.0)
loop = params, optimiser.init(params), levels, jnp.zeros(BUFFER)
for number, key in enumerate(jax.random.split(keys[2], args.rounds), 1):
    # With a window of files, make `batch` an argument of `one_round`, use its `batch.env` there, and now and then set
    # batch, _ = batch.refresh(batch.reset(key)[0], key, keep=loop[2]).
    loop = one_round(*loop, key)
    if number % 500 == 0 or number == args.rounds:
        *_, test = vg.rollout(test_batch, policy, test_batch.reset(keys[3])[0], keys[3], env.max_steps, loop[0])
        won, moves = test.steps.reward.sum() / SLOTS, jax.vmap(env.distance)(loop[2]).mean()
        print(f"Round {number}: {won:.0%} of the test mazes won. The buffer's levels take {moves:.1f} moves.")
