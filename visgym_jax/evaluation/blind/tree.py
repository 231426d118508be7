"""Grows a decision tree over the feedback, one level at a time, on a large sample of episodes.

The episodes that have had the same text so far share a node. Each votes for its oracle's move. The moves with the most
votes are tried, by growing the rest of the tree from votes alone, and the one that then wins the most is kept. Last,
from the leaves up, a node becomes a stop if going on wins no more.

A tree always wins episodes that it was grown on. So half of them have no vote, and their wins are the ones compared.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32, Int, UInt64

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.evaluation.blind.playing import NO_MOVE, as_action, as_rows, openings, step_each
from visgym_jax.evaluation.blind.strategy import STOP, Feedback, Node, Strategy

_NEARER = 0.5  # A vote is multiplied by this for each move that its episode is from the goal.
_OWN_WIN = 0.3  # When deciding whether to stop, the win of an episode that has voted counts for this much.
_CLEARLY = 0.5  # By this many standard deviations, a move must beat the one with the most votes.

Rows = Float32[np.ndarray, "nodes 1+width"]
Each = Int[np.ndarray, " episodes"]


class _Level(NamedTuple):
    """All the episodes, after the same number of moves."""

    node: Each  # Numbered from 0 in each level.
    solved: Bool[np.ndarray, " episodes"]
    reason: Each  # Why the last move was illegal, or 0.


class _Crowd(NamedTuple):
    level: _Level
    states: State
    wishes: Float32[np.ndarray, "episodes 1+width"]  # The oracle's moves.
    votes: Float32[np.ndarray, " episodes"]
    may_vote: Bool[np.ndarray, " episodes"]  # An episode that was once solved has had its chance.


def grow(env: Env, states: State, begun: Strategy, moves: int, tries: int) -> Strategy:
    """A tree of up to `moves` levels for each opening of `begun`. Up to `tries` moves are tried at each node."""
    present, node = np.unique(openings(env, begun, states), return_inverse=True)
    grower, (solved, wishes, votes) = _Grower(env, len(node)), jax.device_get(_look(env, states))
    crowd = _Crowd(_Level(node, solved, 0 * node), states, wishes, votes, grower.is_voter)
    nodes, roots = grower.nodes(*grower.descend(crowd, moves, tries))
    root = dict(zip(present.tolist(), roots, strict=True))
    return Strategy([(words, root.get(n, STOP)) for n, (words, _) in enumerate(begun.openings)], nodes)


class _Grower:
    def __init__(self, env: Env, count: int) -> None:
        self.env, self.feedback, self.is_voter = env, Feedback(env), np.arange(count) % 2 == 0
        self._replies: dict[bytes, str] = {}

    def descend(self, crowd: _Crowd, left: int, tries: int) -> tuple[list[_Level], list[Rows]]:
        """The levels from this one down, and the move of each node in all but the last."""
        levels, moves = [crowd.level], list[Rows]()
        while len(moves) < left and (crowd.votes * crowd.may_vote).any():
            options = _elected(crowd, tries)
            best = np.zeros(options.shape[1], int)
            if len(options) > 1:
                rest = (self.descend(self.after(crowd, rows), left - len(moves) - 1, 1)[0] for rows in options)
                node, won = crowd.level.node, [self.prune(each)[0] & ~self.is_voter for each in rest]
                gains = np.array([np.bincount(node, each * 1.0 - won[0]) for each in won])
                best = (gains - _CLEARLY * np.sqrt([np.bincount(node, each ^ won[0]) for each in won])).argmax(axis=0)
            moves.append(options[best, np.arange(len(best))])
            crowd = self.after(crowd, moves[-1])
            levels.append(crowd.level)
        return levels, moves

    def after(self, crowd: _Crowd, moves: Rows) -> _Crowd:
        states, _, reason = step_each(self.env, crowd.states, moves[node := crowd.level.node])
        reason, (solved, wishes, votes) = jax.device_get((reason, _look(self.env, states)))
        heard = node * len(self.env.reasons) + self.alike(moves, node, reason)
        node = np.cumsum(np.bincount(heard) > 0)[heard] - 1
        return _Crowd(_Level(node, solved, reason), states, wishes, votes, crowd.may_vote & ~crowd.level.solved)

    def alike(self, moves: Rows, node: Each, reason: Each) -> Each:
        """For each episode, the first reason whose feedback on its move has the same words as its own."""
        _, first, move = np.unique(_hashed(moves), return_index=True, return_inverse=True)
        table, said = np.full((len(first), len(self.env.reasons)), -1), dict[tuple[int, str], int]()
        table[move[node], reason] = 0
        for n, why in np.argwhere((table == 0) & ((table == 0).sum(axis=1, keepdims=True) > 1)).tolist():
            table[n, why] = said.setdefault((n, self.feedback(self.reply(moves[first[n]]), why)), why)
        return table[move[node], reason]

    def reply(self, row: Float32[np.ndarray, " 1+width"]) -> str:
        if (key := row.tobytes()) not in self._replies:
            self._replies[key] = self.env.text.format(as_action(row))  # type: ignore[arg-type]
        return self._replies[key]

    def prune(self, levels: list[_Level]) -> tuple[Bool[np.ndarray, " episodes"], list[Bool[np.ndarray, " nodes"]]]:
        """Which episodes are won, and for each level but the last, which nodes go on."""
        won, worth, goes_on = levels[-1].solved, np.where(self.is_voter, _OWN_WIN, 1), []
        for node, solved, _ in levels[-2::-1]:
            goes_on.append(np.bincount(node, worth * won) > np.bincount(node, worth * solved))
            won = np.where(goes_on[-1][node], won, solved)
        return won, goes_on[::-1]

    def nodes(self, levels: list[_Level], moves: list[Rows]) -> tuple[list[Node], list[int]]:
        """The nodes that can be reached, with equal subtrees shared, and the number of each root among them."""
        goes_on, numbers = self.prune(levels)[1], dict[Node, int]()
        branches = []
        for above, below in itertools.pairwise(levels):
            _, first, sizes = np.unique(below.node, return_index=True, return_counts=True)
            branches.append((above.node[first], below.reason[first].tolist(), sizes))

        def number(depth: int, node: int) -> int:
            if depth == len(moves) or not goes_on[depth][node]:
                return STOP
            (parents, reasons, sizes), reply = branches[depth], self.reply(moves[depth][node])
            children = sorted(range(*np.searchsorted(parents, [node, node + 1])), key=sizes.__getitem__)
            *rarer, (_, commonest) = ((reasons[n], number(depth + 1, n)) for n in children)
            return numbers.setdefault(Node(reply, tuple(rarer), commonest), len(numbers))

        roots = [number(0, node) for node in range(levels[0].node.max() + 1)]
        return list(numbers), roots


def _elected(crowd: _Crowd, places: int) -> Float32[np.ndarray, "places nodes 1+width"]:
    """The moves with the most votes at each node. The first fills any place that is left."""
    node, voters = crowd.level.node, np.flatnonzero(crowd.votes * crowd.may_vote)
    ballots = node[voters].astype(np.uint64) << np.uint64(40) | _hashed(crowd.wishes[voters]) >> np.uint64(24)
    _, first, ballot = np.unique(ballots, return_index=True, return_inverse=True)
    order = voters[first[np.lexsort((-np.bincount(ballot, crowd.votes[voters]), node[voters[first]]))]]
    rank = np.arange(len(order)) - np.searchsorted(node[order], node[order])
    moves = np.full((min(places, rank.max() + 1), node.max() + 1, crowd.wishes.shape[1]), NO_MOVE, np.float32)
    for place in range(len(moves)):
        moves[slice(None) if place == 0 else place, node[order[rank == place]]] = crowd.wishes[order[rank == place]]
    return moves


def _hashed(rows: Float32[np.ndarray, "rows 1+width"]) -> UInt64[np.ndarray, " rows"]:
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.view(np.uint32).T:
        hashes = (hashes ^ hashes >> np.uint64(29) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return hashes


@jax.jit
def _look(env: Env, states: State) -> tuple[Array, Array, Array]:
    """For each episode: whether it is solved, the oracle's move, and the weight of its vote."""

    def look(state: State) -> tuple[Array, Array, Array]:
        wish = env.oracle(state)
        vote = (wish.name != len(env.actions) - 1).astype(jnp.float32)
        if env.solver.distance_counts_moves:
            distance = env.distance(state)
            vote *= (distance < env.max_steps - state.steps) * _NEARER ** jnp.minimum(distance, 100)
        return env.task.solved(state.task), as_rows(wish), vote

    return jax.vmap(look)(states)
