"""A way to play from text alone: words of the prompt choose where to begin, and the feedback each next reply."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, Self

from msgspec import Struct

from visgym_jax.core.env import Env
from visgym_jax.core.episode import Outcome, Step

STOP = -1
"""The node whose reply is the stop."""


class Node(Struct, frozen=True, array_like=True, omit_defaults=True):
    reply: str
    # Pairs of an index into `env.reasons`, which stands for its feedback, and the node that follows that feedback.
    branches: tuple[tuple[int, int], ...] = ()
    otherwise: int = STOP


class Strategy(Struct):
    openings: list[tuple[list[str], int]]  # Play begins at the first of these nodes whose words are all in the prompt.
    nodes: list[Node]

    @classmethod
    def of_lists(cls, lists: Iterable[tuple[list[str], Sequence[str]]]) -> Self:
        """From the words of each opening and its moves, which are sent whatever the feedback."""
        openings, nodes = [], list[Node]()
        for words, moves in lists:
            for place, reply in enumerate(reversed(moves)):
                nodes.append(Node(reply, otherwise=len(nodes) - 1 if place else STOP))
            openings.append((words, len(nodes) - 1 if moves else STOP))
        return cls(openings, nodes)

    def opening(self, prompt: str) -> int:
        found = words_of(prompt)
        return next(number for number, (words, _) in enumerate(self.openings) if found.issuperset(words))

    def plain_moves(self) -> list[str]:
        """The moves if no branch is taken. In a tree, they are those that follow the commonest feedback."""
        moves, node = [], self.openings[-1][1]
        while node != STOP:
            moves.append(self.nodes[node].reply)
            node = self.nodes[node].otherwise
        return moves


class Feedback:
    """What a well-formed move is answered with, if it is illegal for this reason, or legal for reason 0."""

    def __init__(self, env: Env) -> None:
        self._text, self._known = env.text, dict[tuple[str, int], str]()

    def __call__(self, reply: str, reason: int) -> str:
        if (reply, reason) not in self._known:
            fields: Any = 0.0, False, False, Outcome.ILLEGAL if reason else Outcome.OK, reason
            self._known[reply, reason] = self._text.feedback(reply, Step(*fields))
        return self._known[reply, reason]


class Reading:
    """Follows a strategy through the text of a task."""

    def __init__(self, env: Env, strategy: Strategy) -> None:
        self.strategy, self.feedback, self._stop = strategy, Feedback(env), env.text.format(("stop",))

    def reply(self, node: int) -> str:
        return self._stop if node == STOP else self.strategy.nodes[node].reply

    def after(self, node: int, feedback: str | None) -> int:
        if node == STOP:
            return STOP
        own = self.strategy.nodes[node]
        return next((to for reason, to in own.branches if self.feedback(own.reply, reason) == feedback), own.otherwise)

    def answer(self, prompt: str, feedback: Iterable[str | None]) -> str:
        """The next reply, given the feedback on each earlier one."""
        node = self.strategy.openings[self.strategy.opening(prompt)][1]
        for each in feedback:
            node = self.after(node, each)
        return self.reply(node)


def words_of(prompt: str) -> set[str]:
    """The words and numbers, and each pair of neighbours among them."""
    words = re.findall(r"-?\w+", prompt.lower())
    return {*words, *map(" ".join, itertools.pairwise(words))}
