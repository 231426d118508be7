"""The blind player: it reads nothing but the text, uses all of it, and beats players that are written by hand."""

import asyncio
import dataclasses
import functools
import json
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from every_task import a_few_presets
from helpers import ROOT, TASK_IDS, make, run, small_bank
from pouring import OWN, Pouring, PouringSolver

import visgym_jax as vg
from benchmarks.blind import table
from visgym_jax import registry
from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.env import Parts
from visgym_jax.evaluation.blind import floors, search
from visgym_jax.evaluation.blind.effort import Effort
from visgym_jax.evaluation.blind.playing import fresh, wins
from visgym_jax.evaluation.blind.strategy import Strategy
from visgym_jax.evaluation.instances import facts_of
from visgym_jax.evaluation.players import blind_player
from visgym_jax.evaluation.records import Run

MAZE = "maze_2d/easy"
SMALL = Effort(moves=4, generations=4, population=24, instances=512, final_instances=1024, tree_instances=1024)


def sample(env, count=512):
    return fresh(env, jax.random.key(7), count)


@a_few_presets
def test_stored_floors_are_what_their_strategies_win(task_id):
    low, high = floors.stored_floors()[task_id]
    env = make(task_id) if small_bank(task_id) else make(task_id, split="test")
    facts = facts_of(env, 1, [])
    assert floors.is_preset(task_id, facts.options, facts.source)
    assert not floors.is_preset(task_id, facts.options | {"max_steps": 7}, facts.source)
    assert floors.is_preset(task_id, facts.options | {"split": "train"}, facts.source) == bool(env.bank)
    assert high.share >= low.share and not any(node.branches for node in low.strategy.nodes)
    states = sample(env, count := 16 if "physics" in env.options else 1024)
    for floor in [low] if low == high else [low, high]:
        spread = (floor.share * (1 - floor.share) / (24 if small_bank(task_id) else count)) ** 0.5  # Of few photos.
        assert wins(env, floor.strategy, states) / count == pytest.approx(floor.share, abs=4 * spread + 0.04)


def test_page_gives_the_stored_floors():
    assert f"---|\n{table(floors.stored_floors())}\n" in (ROOT / "docs/floors.md").read_text()
    assert sorted(floors.stored_floors()) == sorted(TASK_IDS)


def explorer(rooms, turns):
    """Searches a maze depth first, toward the far corner. It is sent whether each move was carried out.

    It starts at (0, 0), and learns on which side the maze lies from its first step along each axis.
    """
    ways = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    path, heading, ruled_out = [np.zeros(2, int)], 0, set()
    seen, sides = {(0, 0)}, np.array([int(turns), 0])
    while path and abs(here := path[-1]).sum() < 2 * (rooms - 1):
        steps = {n: here + way for n, way in enumerate(ways)}
        new = [n for n, to in steps.items() if (to * sides >= 0).all() and abs(to).max() < rooms]
        new = [n for n in new if tuple(steps[n]) not in seen and (*here, n) not in ruled_out]
        if not new and len(path) == 1:
            return
        forward = min(new, key=lambda n: (-abs(steps[n]).sum(), -abs(steps[n]).min(), n != heading, -n), default=None)
        way = ways.index(tuple(path[-2] - here)) if forward is None else forward
        if turns and way != heading:
            yield "turn", [0, 1, 3, 2][(way - heading) % 4]
        heading, move = way, ("move", 0 if turns else way)
        if not (yield move):
            ruled_out.add((*here, way))
            continue
        yield move
        path = path[:-1] if forward is None else [*path, steps[way]]
        seen.add(tuple(steps[way]))
        sides = np.where(sides, sides, np.sign(steps[way]))


@pytest.mark.slow
@pytest.mark.parametrize("task_id", [f"maze_{n}d/{level}" for n in (2, 3) for level in ("easy", "hard")])
def test_no_explorer_beats_the_floor_of_a_maze(task_id):
    env = make(task_id, split="test")
    states, step, action = sample(env), jax.jit(jax.vmap(env.step)), functools.cache(lambda move: env.action(*move))
    players = [explorer(env.rules.maze_width // 2, "3d" in task_id) for _ in states.steps]
    heard, won = [None] * len(players), 0

    def reply(player, was_carried_out):
        try:
            return player.send(was_carried_out)
        except StopIteration:
            return ("stop",)

    while not states.done.all():
        actions = jax.device_get([action(move) for move in map(reply, players, heard)])
        states, result = step(states, vg.Action(*map(np.array, zip(*actions, strict=True))))
        heard, won = (result.reason == 0).tolist(), won + int(result.reward.sum())
    low, high = floors.stored_floors()[task_id]
    assert low.share < won / len(players) < high.share + 0.05


@pytest.mark.xdist_group("maze_2d")
@pytest.mark.parametrize(
    ("knobs", "is_told"),
    [({}, True), ({"feedback": False}, False), ({"history": 1}, False), ({"templates": {"feedback": "Next."}}, False)],
)
def test_player_needs_only_the_text_and_wins_what_was_measured(knobs, is_told):
    env, protocol = make(MAZE, split="test"), Protocol(picture_size=16, **knobs)
    player = blind_player(Run(player="blind", tasks=[MAZE], episodes=1, protocols=[protocol]), env)

    async def reply(turn):
        """From a turn that has no state and no picture, and no feedback unless a model would get it."""
        trail = [SimpleNamespace(feedback=each.feedback) if is_told else SimpleNamespace() for each in turn.trail()]
        opening = SimpleNamespace(protocol=protocol, instructions=turn.opening.instructions)
        return (await player(SimpleNamespace(opening=opening, trail=lambda: trail), 0)).text

    chat = vg.TextBatch(env, **protocol.knobs)
    turns = chat.reset(range(24))
    states, won = jax.tree.map(lambda *leaves: np.stack(leaves), *(turn.state for turn in turns.values())), 0
    while turns:
        turns = chat.step({number: asyncio.run(reply(turn)) for number, turn in turns.items()})
        won += sum(turn.reward for turn in turns.values())
        turns = {number: turn for number, turn in turns.items() if not turn.done}
    assert won == wins(env, floors.stored_floors()[MAZE][is_told].strategy, states)


@dataclasses.dataclass(frozen=True)
class Guessing(Pouring):
    """The water can be set only to the mark, and a refusal's reason says on which side that is."""

    reasons = ("too_low", "too_high")

    @property
    def moves(self):
        return [vg.ActionSpec("pour", (vg.Argument("level", 0, self.height - 1),))]

    def generate(self, key):
        return super().generate(key)._replace(water=jax.numpy.int32(-1))

    def apply(self, state, action):
        level = action.args[0].astype(np.int32)
        return state._replace(water=level), (level < state.mark) + 2 * (level > state.mark)


class Guesser(PouringSolver):
    def oracle(self, state, moves_left):
        return self.task.actions.build("pour", state.mark)

    def distance(self, state):
        return 1 + 0 * state.mark


def guessing(patch, max_steps, **words):
    """A task with 16 answers, and a narrator with these methods."""
    parts = Parts(Guessing, OWN["PouringRenderer"], Guesser, type("Words", (OWN["PouringNarrator"],), words))
    patch.setitem(registry._PRESETS, "guess/easy", (parts, {"height": 16, "max_steps": max_steps, "split": None}))
    return vg.make("guess/easy")


@pytest.mark.parametrize(("words", "least", "most"), [({}, 6, 15), ({"objection": lambda *_: "No."}, 4, 4)])
def test_reasons_help_only_if_their_words_differ(words, least, most, monkeypatch):
    """Four guesses find 4 of the answers if a refusal says no more, and up to 15 by halving."""
    env = guessing(monkeypatch, 5, **words)
    told = search.with_feedback(env, SMALL, Strategy.of_lists([([], [])]))
    assert least - 0.8 < 16 * wins(env, told, sample(env, 1024)) / 1024 < most + 0.8


@pytest.mark.parametrize(
    ("hint", "answers"),
    [
        (lambda mark: f"The mark is in row {mark // 4}, column {mark % 4}.", 16),
        (lambda mark: f"The mark is {'odd' if mark % 2 else 'even'}.", 2),
    ],
)
def test_prompt_gives_away_what_it_says_and_no_more(hint, answers, monkeypatch):
    env = guessing(monkeypatch, 2, introduction=lambda self, state, ascii: hint(int(state.mark)))
    found = search.without_feedback(env, SMALL._replace(moves=1, final_instances=2048))
    assert len(found.openings) == answers
    assert wins(env, found, sample(env)) / 512 == pytest.approx(answers / 16, abs=0.05)


def test_search_finds_the_list_that_needs_no_sight():
    """One push to an end and one back fix the saturation. The hue is then right a third of the time."""
    env = make("colorization/easy")
    found, states = search.without_feedback(env, Effort(19, 12, 48, 256, 1024)), sample(env, 1024)
    assert (won := wins(env, found, states)) > 0.3 * 1024
    assert won > 1.2 * wins(env, Strategy.of_lists([([], ["('rotate', 180)"])]), states) > 0


def test_own_task_gets_a_floor_for_each_setting_of_the_feedback(tmp_path, monkeypatch):
    """After a right guess the stop wins whenever it comes, so only the words of a refusal can add to 4 of 16."""
    guessing(monkeypatch, 5)
    monkeypatch.setattr(floors, "effort_for", lambda _: SMALL)
    flags = ["guess/easy", "--option", "split=none", "--episodes", 16, "--feedback", "on", "--feedback", "off"]
    for player in ("oracle", "blind"):
        assert run("eval", *flags, "--player", player, "--out", tmp_path / player).exit_code == 0
    run("report", tmp_path / "oracle", tmp_path / "blind")
    rows = json.loads((tmp_path / "oracle/summary.json").read_text())["rows"]
    told, untold = (16 * row["floor"] for row in rows[:2])
    assert [row["protocol"]["feedback"] for row in rows[:2]] == [True, False] and told > untold == 4
