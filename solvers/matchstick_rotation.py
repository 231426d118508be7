"""One exact move, or demonstrations that reveal the hidden scale."""

import math
from typing import Any

import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.tasks.matchstick_rotation import MatchstickRotation, Sticks

_HEADINGS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])


class MatchstickRotationSolver(Solver[MatchstickRotation, Sticks]):
    strategies = ("unit_first", "stochastic")

    def oracle(self, state: Sticks, moves_left: Array) -> Action:
        return self.task.actions.build("move", *state.shift, state.turn)

    def distance(self, state: Sticks) -> Array:
        return self.task.excess(state).sum()

    def fits(self, state: Sticks, moves: int) -> bool:
        return True

    def goal(self, state: Sticks) -> Sticks:
        return state._replace(mid=state.target_mid, angle=state.target_angle)

    def plan(self, state: Sticks, request: Request) -> list[Move]:
        """The last move starts from where the others really ended, rounded and clipped as they were."""
        count = 5 if request.num_steps is None else request.num_steps
        if request.strategy == "stochastic":
            count = count if request.num_steps and count > 0 else 3
            shares = np.diff(np.sort(request.rng.random(count - 1)), prepend=0)
            moves = np.outer(shares, [*state.shift, state.turn]).round(1).tolist()
        else:
            moves = self._probes(state, max(1, count - 1))
        for dx, dy, da in moves:
            mid: Any = np.clip(state.mid + state.scale * np.array([dx, dy]), 0, self.task.bounds(state.scale))
            state = state._replace(mid=mid, angle=state.angle + da)

        # One decimal, as in the reference, unless the tolerances need more.
        finest = min(self.task.pos_tolerance / float(state.scale), self.task.ang_tolerance)
        last = np.array([*state.shift, state.turn], float).round(max(1, math.ceil(-math.log10(finest))))
        return [("move", *(value + 0.0 for value in move)) for move in [*moves, last.tolist()]]

    def _probes(self, state: Sticks, count: int) -> list[list[float]]:
        """Moves of length `count` down to 1, each along whichever of eight headings is nearest to the target's.

        Like the reference, it tracks the remaining offset without the hidden scale.
        """
        probes, rest = [], np.array(state.target_mid - state.mid, float)
        for length in range(count, 0, -1):
            probe = length * _HEADINGS[int((math.degrees(math.atan2(rest[1], rest[0])) + 22.5) % 360 // 45) % 8]
            probes.append([*probe.tolist(), 0])
            rest -= probe
        return probes
