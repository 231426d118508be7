"""Plays one episode, and writes down what happened."""

import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.pool import Pool
from visgym_jax.chat.turns import Message, Turn
from visgym_jax.chat.views import View
from visgym_jax.evaluation.instances import Instance
from visgym_jax.evaluation.players import Player
from visgym_jax.evaluation.records import VERSION, Episode, Exchange, read_episode
from visgym_jax.evaluation.server import NoReplyError, Reply, TooLargeError
from visgym_jax.evaluation.truncation import require_whole_prompt
from visgym_jax.host.instances import content, fewest_moves, origin
from visgym_jax.runtime.devices import on_host
from visgym_jax.support.files import read_json, write_json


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
    episode, number = _begin(chat, instance)
    if number is None:
        write_json(path, episode)
        return episode, ValueError(episode.error)

    turn, replies = chat[number], _earlier_replies(chat, path)
    try:
        while not turn.done:
            if turn.steps == len(replies):
                reply = await player(turn, instance.players_seed)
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


def play_together(
    chat: TextBatch, player: Callable[[list[list[Message]]], Sequence[str]], jobs: Sequence[tuple[Instance, Path]]
) -> None:
    """Plays episodes in step with each other, for a player in this process that answers many requests at once."""
    begun = [_begin(chat, instance) for instance, _ in jobs]
    while live := [number for number, turn in chat.items() if not turn.done]:
        replies = player([chat[number].messages for number in live])
        if isinstance(replies, str) or not isinstance(replies, Sequence) or len(replies) != len(live):
            found = f"{len(replies)} replies" if isinstance(replies, list | tuple) else f"a {type(replies).__name__}"
            raise ValueError(
                f"The player got {len(live)} requests, and returned {found}. It must list a reply to each."
            )
        chat.step(dict(zip(live, replies, strict=True)))
    for (episode, number), (_, path) in zip(begun, jobs, strict=True):
        if number is not None:
            _fill(episode, chat[number], [Reply(str(turn.reply)) for turn in chat[number].trail()[1:]])
            chat.drop(number)
        write_json(path, episode)


def _begin(chat: TextBatch, instance: Instance) -> tuple[Episode, int | None]:
    """The episode's record and its conversation's number. If it cannot begin, the record says why."""
    episode = Episode(task=chat.env.id, name=instance.name, protocol=chat.protocol, max_steps=chat.env.max_steps)
    try:
        init_state: Any = instance.init_state()
        (number,) = chat.add(init_states=[init_state]) if instance.file else chat.add([instance.seed])
    except ValueError as error:
        episode.error = str(error)
        return episode, None
    return episode, number


def _earlier_replies(chat: TextBatch, path: Path) -> list[Reply]:
    if progress_path(path).exists():
        return read_json(progress_path(path), _Progress, VERSION).replies
    # Replay stops at the first reply that now parses to another action, as it may after an upgrade. The model never saw
    # the states that would follow.
    kept = itertools.takewhile(
        lambda x: chat.referee.read(chat.env, x.reply) == x.action,
        read_episode(path).exchanges if path.exists() else [],
    )
    return [Reply(x.reply, *(getattr(x, name) for name in Reply._fields[1:])) for x in kept]


@on_host
def _fill(episode: Episode, last: Turn, replies: list[Reply]) -> None:
    (first, *later), env = last.trail(), last.env
    places: dict[View, int] = {first.view: 0}
    episode.init_state, episode.instructions = env.to_init_state(first.state), first.opening.instructions
    episode.item, episode.item_content = origin(env, first.state), content(env, first.state)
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
    moves = fewest_moves(turn.env, turn.state)
    return None if moves is None else moves + 1
