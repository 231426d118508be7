"""rejax's PPO learns a small maze from pixels, with all of its training in one jitted call."""

import sys

import jax
from rejax import PPO
from rejax.evaluate import evaluate

from visgym_jax.adapters import gymnax

task = {"maze_width": 5, "maze_height": 5, "max_steps": 10, "resolution": 20}
env, params = gymnax.make("maze_2d/easy", shaping=1.0, **task)
scoring, _ = gymnax.make("maze_2d/easy", **task)  # Without shaping, the mean return is the share won.


def share_won(ppo, train_state, key):
    return evaluate(ppo.make_act(train_state), key, scoring, params, 512)[1].mean()


ppo = PPO.create(
    env=env,
    env_params=params,
    total_timesteps=200_000,
    eval_freq=50_000,
    num_envs=64,
    num_steps=16,
    num_epochs=4,
    num_minibatches=4,
    gamma=0.9,
    normalize_observations=True,
).replace(eval_callback=share_won)
_, (before, *_, after) = jax.jit(ppo.train)(jax.random.PRNGKey(0))
print(f"It won {before:.0%} before training, and {after:.0%} after.")
sys.exit(0 if after > before + 0.3 else "It did not learn.")
