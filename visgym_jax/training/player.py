"""A trained policy as the player of an evaluation, where it gets the report that a language model gets."""

import hashlib
import weakref

import jax
import numpy as np
from msgspec import structs

from visgym_jax.chat.turns import Turn
from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, pick
from visgym_jax.evaluation.instances import task_options
from visgym_jax.evaluation.players import Player
from visgym_jax.evaluation.records import Run
from visgym_jax.evaluation.server import Reply
from visgym_jax.registry import describe
from visgym_jax.training.policy import Policy, Recall


def as_player(policy: Policy, name: str, run: Run) -> tuple[Run, Player]:
    """The run's record names the policy's parameters by a hash, so that it cannot be resumed with others."""
    policy.codec([describe(task_id, **task_options(run, task_id)) for task_id in run.tasks])
    if any(protocol.view != "picture" or protocol.goal for protocol in run.protocols):
        raise ValueError("A trained policy sees only the frame. Leave out --view and --goal.")
    hashed = hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(policy.params)))
    return structs.replace(run, player="policy", model=name, parameters={"policy": hashed.hexdigest()}), _player(policy)


def _player(policy: Policy) -> Player:
    """It takes its likeliest actions. It sees frames and captions, and none of the conversation's words."""
    recalls: weakref.WeakKeyDictionary[Turn, Recall] = weakref.WeakKeyDictionary()  # After it acted in each turn.

    async def reply(turn: Turn, seed: int) -> Reply:
        if turn.previous is None:
            policy.require_held_out(turn.env)
        known = turn.previous in recalls if turn.previous else False
        recall = recalls[turn.previous] if turn.previous and known else policy.blank([turn.env], 1)
        for each in [turn] if known else turn.trail():  # An episode that is resumed is recalled from its start.
            recall, action = _act(policy, each.env, recall, each.state)
        recalls[turn] = recall
        return Reply(turn.env.text.format(action))

    return reply


@jax.jit
def _act(policy: Policy, env: Env, recall: Recall, state: State) -> tuple[Recall, Action]:
    episodes = pick(state, None)
    recall, actions = policy.act([env], recall, jax.random.key(0), [episodes], env.render(state)[None])
    return recall, pick(actions, 0)
