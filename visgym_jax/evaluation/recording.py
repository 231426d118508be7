"""Plays one episode, and writes down what happened."""

import itertools
import math
from pathlib import Path
from typing import Any

from msgspec import Struct

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.pool import Pool
from visgym_jax.chat.turns import Turn
from visgym_jax.chat.views import View
from visgym_jax.core import single
from visgym_jax.evaluation.instances import Instance
from visgym_jax.evaluation.players import Player
from visgym_jax.evaluation.records import VERSION, Episode, Exchange, read_episode
from visgym_jax.evaluation.server import NoReplyError, Reply, TooLargeError
from visgym_jax.evaluation.truncation import require_whole_prompt
from visgym_jax.files import read_json, write_json


class _Progress(Struct):
    version: int
    replies: list[Reply]


def progress_path(path: Path) -> Path:
    """Where the replies of an episode in flight are kept."""
    return path.with_name(f".{path.name}.replies")


async def play(
    pool: Pool, player: Player, instance: Instance, path: Path, *, is_costly: bool
) -> tuple[Episode, Exception | None]:
    """Plays an episode and writes its record to `path`. Returns the record, and any error that left it unscored.

    An interrupted episode resumes from its last reply, since starting again would bias the results toward short
    episodes. If `is_costly`, each reply is stored as it arrives, so that none is lost if the process is killed.
    """
    chat, failure = pool.chat, None
    episode = Episode(task=chat.env.id, name=instance.name, protocol=chat.protocol, max_steps=chat.env.max_steps)
    try:
        init_state: Any = instance.init_state()
        started = chat.add(init_states=[init_state]) if instance.file else chat.add([instance.seed])
    except ValueError as error:
        episode.error = str(error)
        write_json(path, episode)
        return episode, error

    ((number, turn),), replies = started.items(), _earlier_replies(chat, path)
    try:
        while not turn.done:
            if turn.steps == len(replies):
                reply = await player(turn, instance.seed)
                if turn.steps < (chat.protocol.history or math.inf):  # Later requests need not grow.
                    require_whole_prompt(replies, reply)
                replies.append(reply)
                if is_costly:
                    write_json(progress_path(path), _Progress(VERSION, replies))
            turn = await pool.step(number, replies[turn.steps].text)
    except NoReplyError as error:
        if isinstance(error, TooLargeError) and replies:  # The size of the first request is none of the model's doing.
            episode.outgrew, episode.refusal = error.limit, str(error)
        else:
            episode.error, failure = str(error), error
    chat.drop(number)
    _fill(episode, turn, replies[: turn.steps])
    write_json(path, episode)
    progress_path(path).unlink(missing_ok=True)
    return episode, failure


def _earlier_replies(chat: TextBatch, path: Path) -> list[Reply]:
    if progress_path(path).exists():
        return read_json(progress_path(path), _Progress, VERSION).replies
    # Replay stops at the first reply that now parses to another action, as it may after an upgrade. The model never saw
    # the states that would follow.
    kept = itertools.takewhile(
        lambda x: chat.read(chat.env, x.reply) == x.action, read_episode(path).exchanges if path.exists() else []
    )
    return [Reply(x.reply, *(getattr(x, name) for name in Reply._fields[1:])) for x in kept]


def _fill(episode: Episode, last: Turn, replies: list[Reply]) -> None:
    (first, *later), env = last.trail(), last.env
    places: dict[View, int] = {first.view: 0}
    episode.init_state, episode.instructions = env.to_init_state(first.state), first.opening.instructions
    episode.item, episode.item_content = single.origin(env, first.state), single.content(env, first.state)
    episode.state, episode.distance = _progress(first), first.distance
    episode.reward, episode.terminated, episode.optimal_steps = last.reward, last.terminated, _steps_needed(first)
    if last.terminated and not last.reward:
        episode.steps_still_needed = _steps_needed(last)
    for turn, reply in zip(later, replies, strict=True):
        told = {name: getattr(turn, name) for name in ("reply", "action", "outcome", "reason", "feedback")}
        spent: dict[str, Any] = dict(zip(reply._fields[1:], reply[1:], strict=True))
        view, distance = places.setdefault(turn.view, len(places)), turn.distance
        episode.exchanges.append(Exchange(**told, state=_progress(turn), distance=distance, view=view, **spent))
    if goal := first.opening.goal:
        episode.goal_view = places.setdefault(goal, len(places))
    episode.views = [view.content for view in places]


def _progress(turn: Turn) -> dict[str, Any]:
    return turn.env.task.progress(turn.state.task) or turn.env.task.dump(turn.state.task)


def _steps_needed(turn: Turn) -> int | None:
    moves = single.fewest_moves(turn.env, turn.state)
    return None if moves is None else moves + 1
