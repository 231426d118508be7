"""Plays a policy on the same test episodes every time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from visgym_jax.core.env import Env
from visgym_jax.core.episode import pick
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.core.rollout import Trajectory, rollout
from visgym_jax.support.files import replacing
from visgym_jax.support.pictures import contact_sheet, save_animation
from visgym_jax.training.policy import Policy

_SLOTS, _LEAST_SLOTS = 128, 16  # In a round: of all tasks together, and of each.
_STEPS = 4  # A round ends at the first multiple of this at which all its episodes have.
_SHOWN, _SHOWN_STEPS = 16, 40


class Scorer:
    def __init__(self, envs: Sequence[Env], episodes: int) -> None:
        self._episodes, self._size = episodes, min(episodes, max(_LEAST_SLOTS, _SLOTS // len(envs)))
        self._batch = MixedBatch(envs, [self._size] * len(envs), auto_reset=False, pixels=False)

    def score(self, policy: Policy) -> list[float]:
        """Each task's share of wins."""
        rounds = [
            sum(np.asarray(part.steps.reward).sum(axis=0) for part in self._play(policy, number))
            for number in range(-(-self._episodes // self._size))
        ]
        wins = np.hstack([np.reshape(each, (-1, self._size)) for each in rounds])
        return wins[:, : self._episodes].mean(axis=1, dtype=float).tolist()

    def animate(self, policy: Policy, path: Path) -> None:
        """A GIF of the first episodes of each task, whether they are won or not."""
        each, pictures = max(1, _SHOWN // len(self._batch.envs)), []
        parts = (jax.device_get(part) for part in self._play(policy, 0))
        for part, step in ((part, step) for part in parts for step in range(_STEPS)):
            frames = np.asarray(self._batch.render(pick(part.states, step)))
            shown = frames.reshape(-1, self._size, *frames.shape[1:])[:, :each].reshape(-1, *frames.shape[1:])
            scale = -(-128 // policy.side)
            pictures.append(contact_sheet(shown.repeat(scale, axis=1).repeat(scale, axis=2), 1100))
            if len(pictures) == _SHOWN_STEPS:
                break
        with replacing(path) as scratch:
            save_animation(pictures, scratch)

    def _play(self, policy: Policy, number: int) -> Iterator[Trajectory]:
        keys = jax.random.split(jax.random.key(number))
        state, _ = self._batch.reset(keys[0])
        recall = policy.blank(self._batch.envs, self._batch.num_envs)
        for first in range(0, max(env.max_steps for env in self._batch.envs), _STEPS):
            state, recall, part = rollout(
                self._batch, policy, state, jax.random.fold_in(keys[1], first), _STEPS, recall
            )
            yield part
            if np.asarray(part.steps.done)[-1].all():
                return
