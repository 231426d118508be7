"""Many conversations on one task or several: chat messages out, raw replies in."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from visgym_jax.chat.referee import Referee
from visgym_jax.chat.turns import Turn
from visgym_jax.core.env import Env
from visgym_jax.host.rows import read_row
from visgym_jax.registry import describe, presets_of
from visgym_jax.support.validation import unknown
from visgym_jax.text.replies import Reader, read_strictly, read_tolerantly

Tasks = str | Iterable[str] | None
Difficulty = float | Iterable[float | None] | None
Tables = Iterable[Mapping[str, Any]]


def read_action(task: str, reply: str, reader: Reader = "tolerant") -> str | None:
    """The tuple's text in a raw reply, or None. `task` may lack its level. The strict reader is the reference's."""
    if reader not in get_args(Reader):
        raise unknown("reader", reader, get_args(Reader))
    actions = describe(presets_of(task)[0]).actions
    return read_tolerantly(actions, reply) if reader == "tolerant" else read_strictly(reply, tagged=True)


class TextBatch(Mapping[int, Turn]):
    """The latest turn of each conversation, by its number. It runs on the CPU, whatever JAX's default device is.

    Args:
        task: An id or an environment, or a list of them.
        shaping: What `Turn.shaped_reward` pays for covering an episode's whole first distance.
        format_penalty: What `Turn.shaped_reward` charges for a reply with no action in it.
        **options: The knobs of the conversation, and options of `make` for each id that has them.
    """

    def __init__(
        self,
        task: str | Env | Sequence[str | Env],
        /,
        *,
        shaping: float = 0.0,
        format_penalty: float = 0.0,
        **options: Any,
    ) -> None:
        self.referee = Referee(task, shaping=shaping, format_penalty=format_penalty, **options)
        self.protocol = self.referee.protocol
        self._turns: dict[int, Turn] = {}
        self._next_number = 0

    def __getstate__(self) -> dict[str, Any]:
        """Lists earlier turns first, since `pickle` would otherwise recurse once for each turn of a conversation."""
        return {"trails": [turn.trail() for turn in self._turns.values()]} | vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        del state["trails"]
        vars(self).update(state)

    def __getitem__(self, number: int) -> Turn:
        return self._turns[number]

    def __iter__(self) -> Any:
        return iter(self._turns)

    def __len__(self) -> int:
        return len(self._turns)

    @property
    def envs(self) -> dict[str, Env]:
        """Each task's environment, by its id."""
        return dict(self.referee.envs)

    @property
    def env(self) -> Env:
        """The environment, if there is only one."""
        env, *others = self.referee.envs.values()
        if others:
            raise ValueError(
                "This batch has several tasks. Use turn.env or chat.envs[task_id], whose text.tools() are its tools."
            )
        return env

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The actions, as the `tools` of a chat request. Pass the model's tool call to `step` as text."""
        return self.env.text.tools()

    def reset(
        self,
        seeds: Iterable[int] = (),
        init_states: Tables = (),
        tasks: Tasks = None,
        *,
        difficulty: Difficulty = None,
        rows: Tables = (),
    ) -> dict[int, Turn]:
        """Drops all conversations, and starts new ones, numbered from 0. Equal seeds give equal instances of a task.

        Args:
            seeds: One for each conversation.
            init_states: One for each further conversation.
            tasks: One id for all of those, or one for each. By default, seed s plays task number s modulo their number.
            difficulty: From 0 to 1: one for all seeds, or one for each.
            rows: A row of a data set for each further conversation.
        """
        turns = self._open(seeds, init_states, tasks, difficulty, rows)
        self._turns, self._next_number = {}, 0
        return self._number(turns)

    def add(
        self,
        seeds: Iterable[int] = (),
        init_states: Tables = (),
        tasks: Tasks = None,
        *,
        difficulty: Difficulty = None,
        rows: Tables = (),
    ) -> dict[int, Turn]:
        """Starts further conversations, as `reset` does."""
        return self._number(self._open(seeds, init_states, tasks, difficulty, rows))

    def fork(self, number: int) -> int:
        """The number of a new conversation that has the same past as this one."""
        return next(iter(self._number([self._latest(number)])))

    def drop(self, number: int) -> None:
        """Frees a conversation."""
        self._latest(number)
        del self._turns[number]

    def check(self, number: int, reply: str) -> None:
        """Raises if `step` would."""
        self._latest(number)
        if not isinstance(reply, str):
            raise ValueError(f"A reply is a string, but that for conversation {number} is a {type(reply).__name__}.")

    def step(self, replies: Mapping[int, str]) -> dict[int, Turn]:
        """Takes the action in each reply, and returns those conversations' new turns.

        Only these are stepped. A finished one does not change, and gets the reward 0.
        """
        for number, reply in replies.items():
            self.check(number, reply)
        live = {number: (self[number], reply) for number, reply in replies.items() if not self[number].done}
        self._turns |= zip(live, self.referee.answer_all(list(live.values())), strict=True)
        return {number: self[number] if number in live else self[number].standing_still() for number in replies}

    def _latest(self, number: int) -> Turn:
        if number not in self._turns:
            raise ValueError(
                f"There is no conversation {number!r}: it was never started, or has been dropped. "
                "Use a number that reset or add has returned."
            )
        return self._turns[number]

    def _number(self, turns: list[Turn]) -> dict[int, Turn]:
        added = dict(enumerate(turns, self._next_number))
        self._turns |= added
        self._next_number += len(added)
        return added

    def _open(
        self, seeds: Iterable[int], init_states: Tables, tasks: Tasks, difficulty: Difficulty, rows: Tables
    ) -> list[Turn]:
        seeds, rows = list(seeds), list(rows)
        if (difficulty is not None and not seeds) or (tasks is not None and rows):
            raise ValueError("`difficulty` goes with seeds, and `tasks` with seeds or init_states. A row has its own.")
        levels = _each(difficulty, len(seeds), "difficulties", "seeds")
        given = [{"seed": seed, "difficulty": level} for seed, level in zip(seeds, levels, strict=True)]
        given += [{"init_state": init_state} for init_state in init_states]
        chosen = zip(given, _each(tasks, len(given), "tasks", "conversations"), strict=True)
        turns, opened = list[Turn](), dict[object, Turn]()
        for fields in [*(own | {"task": task} for own, task in chosen), *rows]:
            row = read_row(fields, other_columns=True)
            key = repr(row) if row.init_state is None else len(turns)  # A group's instance is drawn once.
            turns.append(opened.get(key) or opened.setdefault(key, self.referee.open(row)))
        return turns


def _each(given: Any, count: int, what: str, of: str) -> list[Any]:
    values = list(given) if np.iterable(given) and not isinstance(given, str) else [given] * count
    if len(values) != count:
        raise ValueError(f"There are {len(values)} {what} for {count} {of}. Pass one for all, or one for each.")
    return values
