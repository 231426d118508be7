"""Episodes that are played from the host, one action at a time. `TextBatch` and Gymnasium both play these."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from visgym_jax.chat.stepping import Stepped, Stepper
from visgym_jax.core import single
from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, Step
from visgym_jax.core.hosted import hosted
from visgym_jax.core.interfaces import Frame
from visgym_jax.core.shaping import read_shaping, shaped_reward
from visgym_jax.runtime.devices import on_host


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """An episode as it stands after some step. It never changes, and its arrays are NumPy's."""

    env: Env  # With a bank that holds this episode's data.
    state: State
    step: Step | None = None  # None before the first action.
    shaped_reward: float = 0.0
    # These are computed eagerly only with shaping. Otherwise they may never be read, and some tasks' distance needs a
    # search.
    known_distance: float | None = None
    first_distance: float | None = None

    @property
    def reward(self) -> float:
        return float(self.step.reward) if self.step else 0.0

    @property
    def distance(self) -> float:
        return float(self.env.distance(self.state)) if self.known_distance is None else self.known_distance


class Episodes:
    """Starts and steps the episodes of one task, on the CPU."""

    @on_host
    def __init__(self, env: Env, shaping: float = 0.0) -> None:
        self.env: Env = hosted(env)
        self.shaping = read_shaping(shaping)
        self.stepper = Stepper(self.env, measures=bool(self.shaping))

    @on_host
    def start(self, seed: int = 0, init_state: Mapping[str, Any] | None = None) -> Episode:
        env, state = single.start(self.env, seed, init_state)
        distance = float(env.distance(state)) if self.shaping else None
        return Episode(env, state, known_distance=distance, first_distance=distance)

    @on_host
    def step(self, moves: Sequence[tuple[Episode, Action]]) -> list[Episode]:
        """Steps all the episodes in one device call or, if the task's rules read the data, in one for each bank."""
        groups, after = collections.defaultdict(list), dict[int, Episode]()
        for place, (episode, _) in enumerate(moves):
            groups[episode.env if self.env.rules.steps_read_bank else self.env.at_hand].append(place)
        for env, places in groups.items():
            results = self.stepper.step(env, [(moves[place][0].state, moves[place][1]) for place in places])
            after |= {place: self._after(moves[place][0], x) for place, x in zip(places, results, strict=True)}
        return [after[place] for place in range(len(moves))]

    def step_and_draw(self, episode: Episode, action: Action, draw: bool) -> tuple[Episode, Frame | None]:
        """Steps one episode, and draws its frame in the same call. The caller must be wrapped in `on_host`."""
        result, frame = self.stepper.step_one(episode.env, episode.state, action, draw)
        return self._after(episode, result), frame

    def _after(self, before: Episode, result: Stepped) -> Episode:
        state, step, distance = result
        if distance is None:
            return Episode(before.env, state, step, float(step.reward))
        now, first = float(distance), before.first_distance
        reward = shaped_reward(float(step.reward), self.shaping, before.distance, now, first)
        return Episode(before.env, state, step, reward, now, first)
