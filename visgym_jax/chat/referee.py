"""Conducts conversations: it opens one from a row, and answers a reply with the next turn. It holds none of them."""

import dataclasses
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax

from visgym_jax.chat.protocol import KNOBS, take_knobs
from visgym_jax.chat.turns import Opening, Turn
from visgym_jax.chat.views import View
from visgym_jax.chat.wording import Wording, require_wording
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.host.episodes import Driver, Episode, Pay, step_together
from visgym_jax.host.menu import Menu
from visgym_jax.host.packing import pack_on_host
from visgym_jax.host.rows import Row
from visgym_jax.runtime.devices import on_host
from visgym_jax.support.validation import unknown
from visgym_jax.text.replies import read_strictly, read_tolerantly

Tasks = str | Env | Sequence[str | Env]


class Referee:
    """The keywords are those of `TextBatch`. Any number of threads may share one."""

    def __init__(self, task: Tasks, /, *, shaping: float = 0.0, format_penalty: float = 0.0, **options: Any) -> None:
        self.protocol = take_knobs(options)
        tasks = list(task) if isinstance(task, Iterable) and not isinstance(task, str) else [task]
        if options and all(isinstance(each, Env) for each in tasks):
            raise unknown("chat option", next(iter(options)), (*KNOBS, "shaping", "format_penalty"))
        self.menu = Menu(tasks, options, Pay.of(shaping, format_penalty))
        self.envs = {task_id: driver.env for task_id, driver in self.menu.drivers.items()}
        for env in self.envs.values():
            require_wording(self.protocol, env)
            if self.protocol.view == "ascii":
                env.text.require_ascii()
        self._views = weakref.WeakValueDictionary[tuple[Driver, bytes], View]()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_views": None}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state, _views=weakref.WeakValueDictionary())

    @on_host
    def open(self, row: Row) -> Turn:
        episode, protocol = self.menu.start(row), self.protocol
        env, state, wording = episode.env, episode.state, Wording(protocol, episode)
        instructions = wording.say("instructions", instructions=env.text.prompt(state, ascii=protocol.view == "ascii"))
        instructions += f"\n{wording.say('reasoning')}" * protocol.reasoning
        solved = dataclasses.replace(episode, state=jax.device_get(_solved(env, state))) if protocol.goal else None
        return Turn(
            Opening(protocol, wording, instructions, self._view(solved) if solved else None),
            episode,
            self._view(episode),
        )

    def read(self, env: Env, reply: str) -> str | None:
        """The action that is taken from a reply."""
        if not isinstance(reply, str):
            raise ValueError(f"A reply is a string, not a {type(reply).__name__}.")
        if self.protocol.reader == "strict":
            return read_strictly(reply, tagged=self.protocol.reasoning)
        return read_tolerantly(env.actions, reply)

    def answer(self, turn: Turn, reply: str) -> Turn:
        """A finished conversation stands still, and earns nothing more."""
        action = self.read(turn.env, reply)
        if turn.done:
            return turn.standing_still()
        return self._turn(turn, reply, action, turn.episode.after(turn.env.text.parse(action or ""))[0])

    def answer_all(self, replies: Sequence[tuple[Turn, str]]) -> list[Turn]:
        """As `answer` for each of some unfinished conversations, which are stepped together."""
        found = [(turn, reply, self.read(turn.env, reply)) for turn, reply in replies]
        episodes = step_together([(turn.episode, turn.env.text.parse(action or "")) for turn, _, action in found])
        return [self._turn(*each, episode) for each, episode in zip(found, episodes, strict=True)]

    def _turn(self, before: Turn, reply: str, action: str | None, after: Episode) -> Turn:
        assert after.step is not None
        results = *after.env.text.result(action or "", after.step), after.reward, after.shaped_reward
        return Turn(before.opening, after, self._view(after), before, reply, action, *results)

    def _view(self, episode: Episode) -> View:
        """Equal states of one task share a view, for as long as some turn holds it."""
        key = episode.driver, pack_on_host(episode.state.task).tobytes()
        return self._views.setdefault(key, View(episode, self.protocol))


@jax.jit
def _solved(env: Env, state: State) -> State:
    return state._replace(task=env.solver.goal(state.task))
