"""Many conversations on one task or several: chat messages out, raw replies in."""

import collections
import dataclasses
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import jax

from visgym_jax.chat.episodes import Episode, Episodes
from visgym_jax.chat.protocol import KNOBS, Protocol
from visgym_jax.chat.turns import Opening, Turn
from visgym_jax.chat.views import View
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.packing import pack_on_host
from visgym_jax.core.shaping import read_shaping
from visgym_jax.core.single import seed_words
from visgym_jax.registry import describe, make, options_for, presets_of
from visgym_jax.runtime.devices import on_host
from visgym_jax.text.replies import Reader, read_strictly, read_tolerantly
from visgym_jax.validation import convert_options, require_known, unknown

Tasks = str | Iterable[str] | None


def read_action(task: str, reply: str, reader: Reader = "tolerant") -> str | None:
    """The tuple's text in a raw reply, or None. `task` may lack its level. The strict reader is the reference's."""
    if reader not in get_args(Reader):
        raise unknown("reader", reader, get_args(Reader))
    actions = describe(presets_of(task)[0]).actions
    return read_tolerantly(actions, reply) if reader == "tolerant" else read_strictly(reply, tagged=True)


class TextBatch(Mapping[int, Turn]):
    """The latest turn of each conversation, by its number.

    `task` is an id or an environment, or a list of them. The keywords are the fields of `Protocol`, and options of
    `make` for each id that has them. `shaping` is the weight in `Turn.shaped_reward`. It runs on the CPU, whatever
    JAX's default device is.
    """

    @on_host
    def __init__(self, task: str | Env | Sequence[str | Env], /, *, shaping: float = 0.0, **options: Any) -> None:
        knobs = {name: options.pop(name) for name in KNOBS if name in options}
        self.protocol = convert_options(knobs, Protocol, "Invalid chat option: ")
        self.shaping = read_shaping(shaping)
        self._tasks = {env.id: Episodes(env, self.shaping) for env in _environments(task, options)}
        if self.protocol.view == "ascii":
            for env in self.envs.values():
                env.text.require_ascii()
        self._turns: dict[int, Turn] = {}
        self._next_number = 0
        self._views: weakref.WeakValueDictionary[tuple[str, bytes], View] = weakref.WeakValueDictionary()

    def __getstate__(self) -> dict[str, Any]:
        """Lists earlier turns first, since `pickle` would otherwise recurse once for each turn of a conversation."""
        trails = [turn.trail() for turn in self._turns.values()]
        return {"trails": trails} | vars(self) | {"_views": dict(self._views)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        del state["trails"]
        vars(self).update(state, _views=weakref.WeakValueDictionary(state["_views"]))

    def __getitem__(self, number: int) -> Turn:
        return self._turns[number]

    def __iter__(self) -> Any:
        return iter(self._turns)

    def __len__(self) -> int:
        return len(self._turns)

    @property
    def envs(self) -> dict[str, Env]:
        """Each task's environment, by its id."""
        return {task_id: episodes.env for task_id, episodes in self._tasks.items()}

    @property
    def env(self) -> Env:
        """The environment, if there is only one."""
        if len(self._tasks) > 1:
            raise ValueError(
                "This batch has several tasks. Use turn.env or chat.envs[task_id], whose text.tools() are its tools."
            )
        return next(iter(self._tasks.values())).env

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The actions, as the `tools` of a chat request."""
        return self.env.text.tools()

    def reset(
        self, seeds: Iterable[int] = (), init_states: Iterable[Mapping[str, Any]] = (), tasks: Tasks = None
    ) -> dict[int, Turn]:
        """Drops all conversations, and starts new ones, numbered from 0. Equal seeds give equal instances of a task.

        `tasks` is one id for all, or one for each seed and then each `init_state`. By default, seed s plays task number
        s modulo the number of tasks.
        """
        turns = self.openings(seeds, init_states, tasks)
        self._turns, self._next_number = {}, 0
        return self.adopt(turns)

    def add(
        self, seeds: Iterable[int] = (), init_states: Iterable[Mapping[str, Any]] = (), tasks: Tasks = None
    ) -> dict[int, Turn]:
        """Starts further conversations."""
        return self.adopt(self.openings(seeds, init_states, tasks))

    def fork(self, number: int) -> int:
        """The number of a new conversation that has the same past as this one."""
        return next(iter(self.adopt([self._latest(number)])))

    def drop(self, number: int) -> None:
        self._latest(number)
        del self._turns[number]

    def check(self, number: int, reply: str) -> None:
        """Raises if `step` would."""
        self._latest(number)
        if not isinstance(reply, str):
            raise ValueError(f"A reply is a string, but that for conversation {number} is a {type(reply).__name__}.")

    def step(self, replies: Mapping[int, str]) -> dict[int, Turn]:
        """Takes the action in each reply, and returns those conversations' new turns. A finished one stands still."""
        turns, groups = {}, collections.defaultdict(list)
        for number, reply in replies.items():
            self.check(number, reply)
            turn = self._turns[number]
            if turn.done:
                turns[number] = dataclasses.replace(turn, outcome="finished", reward=0.0, shaped_reward=0.0)
            else:
                groups[turn.env.id].append(number)
        stepped: dict[int, Turn] = {}
        for task_id, numbers in groups.items():
            moves = [(self._turns[number], replies[number]) for number in numbers]
            stepped.update(zip(numbers, self._advance(self._tasks[task_id], moves), strict=True))
        self._turns |= stepped
        turns |= stepped
        return {number: turns[number] for number in replies}

    def _advance(self, episodes: Episodes, moves: list[tuple[Turn, str]]) -> list[Turn]:
        text, found = episodes.env.text, [self.read(episodes.env, reply) for _, reply in moves]
        pairs = [(turn.episode, text.parse(action or "")) for (turn, _), action in zip(moves, found, strict=True)]
        turns = []
        for (before, reply), action, after in zip(moves, found, episodes.step(pairs), strict=True):
            assert after.step is not None
            results = *text.result(action or "", after.step), after.reward, after.shaped_reward
            turns.append(
                Turn(before.opening, after, self._view(after.env, after.state), before, reply, action, *results)
            )
        return turns

    def read(self, env: Env, reply: str) -> str | None:
        """The action that `step` would take from a reply."""
        if self.protocol.reader == "strict":
            return read_strictly(reply, tagged=self.protocol.reasoning)
        return read_tolerantly(env.actions, reply)

    def _latest(self, number: int) -> Turn:
        if number not in self._turns:
            raise ValueError(
                f"There is no conversation {number!r}: it was never started, or has been dropped. "
                "Use a number that reset or add has returned."
            )
        return self._turns[number]

    def emptied(self) -> "TextBatch":
        """A batch with the same tasks and options, and no conversations."""
        empty = object.__new__(TextBatch)
        vars(empty).update(vars(self), _turns={}, _views=weakref.WeakValueDictionary())
        return empty

    def adopt(self, turns: list[Turn]) -> dict[int, Turn]:
        """Gives each turn a new number, as the latest of a conversation."""
        added = dict(enumerate(turns, self._next_number))
        self._turns |= added
        self._next_number += len(added)
        for task_id in {turn.env.id for turn in turns}:
            self._tasks[task_id].stepper.reserve(len(self._turns))
        return added

    @on_host
    def openings(self, seeds: Iterable[int], init_states: Iterable[Mapping[str, Any]], tasks: Tasks) -> list[Turn]:
        """The first turns of new conversations, which have no numbers yet."""
        seeds, init_states = [seed.item() if hasattr(seed, "item") else seed for seed in seeds], list(init_states)
        chosen = self._choose(seeds, len(init_states), tasks)
        starts = list(zip(chosen, seeds, strict=False))
        seeded = {(episodes, seed): self._open(episodes.start(seed)) for episodes, seed in dict.fromkeys(starts)}
        stored = zip(chosen[len(seeds) :], init_states, strict=True)
        return [*map(seeded.__getitem__, starts), *(self._open(episodes.start(0, x)) for episodes, x in stored)]

    def _choose(self, seeds: list[int], num_stored: int, tasks: Tasks) -> list[Episodes]:
        """The task of each new conversation."""
        ids, count = list(self._tasks), len(seeds) + num_stored
        for seed in seeds:
            seed_words(seed)
        if tasks is None and num_stored and len(ids) > 1:
            raise ValueError("An init_state does not name its task. Pass tasks=, with an id for each conversation.")
        if tasks is None:
            tasks = [ids[seed % len(ids)] for seed in seeds] + ids[:1] * num_stored
        tasks = [tasks] * count if isinstance(tasks, str) else list(tasks)
        if len(tasks) != count:
            raise ValueError(f"There are {len(tasks)} tasks for {count} conversations. Pass one id, or one for each.")
        require_known("task of this batch", tasks, ids)
        return [self._tasks[task_id] for task_id in tasks]

    def _open(self, episode: Episode) -> Turn:
        protocol, env, state = self.protocol, episode.env, episode.state
        prompt = env.text.prompt(state, ascii=protocol.view == "ascii")
        instructions = protocol.say("instructions", instructions=prompt, task=env.id, max_steps=env.max_steps)
        instructions += f"\n{protocol.say('reasoning')}" * protocol.reasoning
        goal = self._view(env, jax.device_get(_solved(env, state))) if protocol.goal else None
        return Turn(Opening(protocol, instructions, goal), episode, self._view(env, state))

    def _view(self, env: Env, state: State) -> View:
        """Equal states of one task share a view, for as long as some turn holds it."""
        return self._views.setdefault((env.id, pack_on_host(state.task).tobytes()), View(env, state, self.protocol))


def _environments(task: str | Env | Sequence[str | Env], options: dict[str, Any]) -> list[Env]:
    given = list(task) if isinstance(task, Iterable) and not isinstance(task, str) else [task]
    ids = [each.id if isinstance(each, Env) else each for each in given]
    if not ids or any(ids.count(each) > 1 for each in ids):
        raise ValueError(f"A TextBatch takes one task or more, each only once, not {ids}.")
    named = [each for each in given if not isinstance(each, Env)]
    if options and not named:
        raise unknown("chat option", next(iter(options)), (*KNOBS, "shaping"))
    own = options_for(named, options) if len(named) > 1 else collections.defaultdict(lambda: options)
    return [each if isinstance(each, Env) else make(each, **own[each]) for each in given]


@jax.jit
def _solved(env: Env, state: State) -> State:
    return state._replace(task=env.solver.goal(state.task))
