"""Stable-Baselines3's PPO learns a small maze from pixels. All of its 64 episodes are one batch."""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from visgym_jax.adapters.sb3 import VecEnv

task = {"maze_width": 5, "maze_height": 5, "max_steps": 10, "resolution": 20}
training = VecNormalize(VecEnv("maze_2d/easy", 64, shaping=1.0, **task), norm_reward=False)
# Without shaping, the mean reward is the share won.
scoring = VecNormalize(VecMonitor(VecEnv("maze_2d/easy", 64, **task)), training=False, norm_reward=False)
scoring.obs_rms = training.obs_rms
scoring.seed(1_000_000)

settings = {"n_steps": 16, "batch_size": 256, "n_epochs": 4, "gamma": 0.9, "ent_coef": 0.02}
model = PPO("MlpPolicy", training, policy_kwargs={"normalize_images": False}, seed=0, **settings)
before, _ = evaluate_policy(model, scoring, 512, deterministic=False)
model.learn(200_000)
after, _ = evaluate_policy(model, scoring, 512, deterministic=False)
print(f"It won {before:.0%} before training, and {after:.0%} after.")
sys.exit(0 if after > before + 0.3 else "It did not learn.")
