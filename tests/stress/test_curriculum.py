"""The curriculum against plain PPO, which takes two whole runs."""

import jax
from test_training import SIZES

import visgym_jax as vg


def test_the_curriculum_learns_from_a_sparse_reward_on_which_plain_ppo_does_not():
    """Another processor changes a run as much as another seed, so the bounds are half of what several seeds reach."""
    options, wins = {"resolution": 27}, {}
    test = vg.Batch(vg.make("maze_2d/easy", split="test", **options), 256, auto_reset=False)
    for curriculum in (False, True):
        train = vg.make_train("maze_2d/easy", options, steps=80_000, patch=3, curriculum=curriculum, **SIZES)
        params, metrics = train(jax.random.key(0))
        played = vg.rollout(test, train.policy(params, 1), test.reset(jax.random.key(0))[0], jax.random.key(1), 20)[2]
        wins[curriculum] = played.steps.reward.sum() / 256
    assert wins[False] < 0.05 and wins[True] > 0.1
    assert metrics["difficulty"][0, 0] == 0 and metrics["success"][:20].mean() > 0.2
