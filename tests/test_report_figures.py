"""Each figure of a report, on written-out episodes whose right values are worked out here. Nothing is played."""

import json

import msgspec
import numpy as np
import pytest

from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.settings import REVISION
from visgym_jax.evaluation.blind.floors import stored_floors
from visgym_jax.evaluation.diagnosis import failure_modes
from visgym_jax.evaluation.estimates import Tally, mean_success, paired_difference, success
from visgym_jax.evaluation.groups import find_groups
from visgym_jax.evaluation.records import Episode, Exchange, Run, TaskFacts, slug
from visgym_jax.evaluation.summary import summarise
from visgym_jax.registry import describe

MAZE, CORRIDORS = "maze_2d/easy", "maze_3d/easy"


def test_interval_of_one_task_is_wilsons():

    assert success(Tally(0, 10))["interval"] == pytest.approx([0, 1.96**2 / (10 + 1.96**2)], abs=1e-4)
    for end in success(Tally(81, 263))["interval"]:  # Each end is the rate from which the result lies 1.96 errors away.
        assert abs(81 / 263 - end) / np.sqrt(end * (1 - end) / 263) == pytest.approx(1.96, abs=1e-3)


def test_interval_of_a_mean_adds_two_wins_and_two_losses_to_each_task():
    half_width = 1.96 * np.sqrt(0.5 * 0.5 / 20 + 0.2 * 0.8 / 50) / 2  # 10 of 20, and 10 of 50.
    mean = (8 / 16 + 8 / 46) / 2
    found = mean_success([Tally(8, 16), Tally(8, 46)])
    assert [found["success"], *found["interval"]] == pytest.approx([mean, mean - half_width, mean + half_width])


def test_intervals_stay_within_what_is_possible():
    assert mean_success([Tally(5, 5)] * 2)["interval"][1] == 1 and mean_success([Tally(0, 5)] * 2)["interval"][0] == 0
    assert paired_difference([(False, True)] * 3)["interval"][1] == 1
    assert paired_difference([(True, False)] * 3)["interval"][0] == -1


def test_interval_of_a_mean_covers_the_truth_95_times_in_100():
    truths, rng = np.array([0.1, 0.4, 0.7]), np.random.default_rng(0)
    ends = [mean_success([Tally(won, 70) for won in wins])["interval"] for wins in rng.binomial(70, truths, (2000, 3))]
    assert 0.93 < np.mean([low <= truths.mean() <= high for low, high in ends]) < 0.97


def played(actions="", places=None, distances=None, outcomes=None, max_steps=99, each=None, **fields):
    """An episode with a letter for each action, or "?" for a reply without one. By default each move is a good one."""
    places = range(len(actions) + 1) if places is None else places
    distances = distances or range(50, 49 - len(actions), -1)
    exchanges = [
        Exchange(
            reply="",
            action=None if action == "?" else action,
            outcome=(outcomes or {}).get(number, "ok"),
            reason=None,
            feedback="",
            state={"at": places[number + 1], "moves": number},
            distance=distances[number + 1],
            view=0,
            **each or {},
        )
        for number, action in enumerate(actions)
    ]
    start = {"state": {"at": places[0]}, "distance": distances[0]}
    return Episode(task=MAZE, name="", protocol=Protocol(), max_steps=max_steps, exchanges=exchanges, **start | fields)


@pytest.mark.parametrize(
    "actions, is_loop",
    [("aaa", True), ("aa", False), ("aab", False), ("bcaaa", True), ("aaabc", True), ("ababa", False), ("???", False)]
    + [("abcde"[:size] * 3, size <= 4) for size in range(2, 6)],
)
def test_a_loop_is_a_block_of_up_to_four_actions_three_times_running(actions, is_loop):
    assert ("action_looping" in failure_modes(played(actions, distances=[5] * 16))) == is_loop


@pytest.mark.parametrize("distances, is_loop", [([6, 5, 5, 5, 4, 4], False), ([6, 5, 6, 5, 5, 4], True)])
def test_repetition_that_gets_nearer_than_before_is_no_loop(distances, is_loop):
    episode = played("baaacde", distances=[*distances, 3, 2])
    assert ("action_looping" in failure_modes(episode)) == is_loop


@pytest.mark.parametrize(
    "episode, is_lost",
    [
        (played("abcde", places=[0, 1, 0, 1, 2, 1]), True),
        (played("abcd", places=[0, 1, 0, 1, 0]), False),
        (played("abcd", places=[0, 1, 1, 1, 1]), False),
        (played("abcde", places=[5, 0.0, 1, -0.001, 2, 0.004]), True),
        (played("abcde", places=[5, 0.0, 1, 0.01, 2, 0.02]), False),
        (played("aa", places=[0, 0, 0], outcomes={0: "illegal"}), True),
        (played("aba", places=[0, 0, 1, 2], outcomes={0: "illegal"}), False),
        (played("??", places=[0, 0, 0], outcomes={0: "unparsable"}), False),
    ],
)
def test_losing_track_is_a_third_visit_or_a_refused_action_sent_again(episode, is_lost):
    assert ("state_mismanagement" in failure_modes(episode)) == is_lost


@pytest.mark.parametrize("max_steps, terminated, is_early", [(5, True, True), (4, True, False), (9, False, False)])
def test_a_stop_is_early_with_two_steps_to_spare(max_steps, terminated, is_early):
    assert failure_modes(played("abc", max_steps=max_steps, terminated=terminated)) == ["early_termination"] * is_early


@pytest.mark.parametrize(
    "distances, illegal, is_blind",
    [
        ([3, 2, 3], [], True),
        ([3, 2, 1, 2], [], False),
        ([3, 2, 2], [1], True),
        ([3, 3, 3], [], False),
        ([3, 4], [], True),
        ([2, 1, 0, 0], [], True),
    ],
)
def test_not_using_the_picture_is_as_many_bad_moves_as_good_or_missing_the_goal(distances, illegal, is_blind):
    episode = played("abc"[: len(distances) - 1], distances=distances, outcomes=dict.fromkeys(illegal, "illegal"))
    assert failure_modes(episode) == ["not_using_picture"] * is_blind


@pytest.mark.parametrize("fields", [{"reward": 1}, {"error": "down"}])
def test_only_a_lost_episode_has_failure_modes(fields):
    assert failure_modes(played("aaa", distances=[5] * 4, **fields)) == []


def stored(folder, episodes, count=None, *, player="model", protocol=None, data=None, revision=REVISION, **options):
    """A run's folder. `episodes` has a list for each task, in which episode i is instance i unless it has its own."""

    def write(path, value):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(value))

    count, model = count or max(map(len, episodes.values())), "m" if player == "model" else None
    run = Run(player=player, model=model, tasks=list(episodes), episodes=count, protocols=[protocol or Protocol()])
    write(folder / "run.json", run)
    for task, own in episodes.items():
        given = describe(task, split="test", **options).options
        facts = TaskFacts(task=task, options=given, source=None, data=data, episodes=count, conditions=["default"])
        facts.revision = revision
        write(folder / slug(task) / "task.json", facts)
        for number, episode in enumerate(own):
            episode = msgspec.structs.replace(episode, init_state=episode.init_state or {"number": number})
            write(folder / slug(task) / f"default/seed{number}.json", episode)
    return folder


def summary_of(*folders):
    return json.loads(json.dumps(summarise(*find_groups(folders))))


def results(*rewards):
    return [played(reward=reward) if reward is not None else played(error="down") for reward in rewards]


def test_row_counts_what_happened(tmp_path):
    tokens = {"prompt_tokens": 100, "completion_tokens": 7}
    episodes = [
        played("abcde", reward=1, optimal_steps=3, each=tokens),
        played("abc", reward=1, optimal_steps=3, init_state={"number": 0}),  # The same instance again counts again.
        played("abc", reward=1),
        played("ab", terminated=True, max_steps=6, steps_still_needed=5),  # In place of the stop, it had five left.
        played("ab", terminated=True, max_steps=6, steps_still_needed=6),
        played("ab", terminated=True, max_steps=6),
        played("ab", terminated=True, max_steps=3, steps_still_needed=1),
        played("?", outcomes={0: "unparsable"}, outgrew="context", each={"finish_reason": "length"}),
        played("abc", error="down", each=tokens),
    ]
    summary = summary_of(stored(tmp_path, {MAZE: episodes}, 11))
    expected = {
        "episodes": 8,
        "won": 3,
        "errors": 1,
        "error_messages": {"down": 1},
        "missing": 2,
        "bounds": [3 / 11, 6 / 11],
        "steps_to_success": {"3": 2, "5": 1},
        "median_steps": 3,
        "mean_steps_over_optimal": 1,
        "outcomes": {"ok": 19, "unparsable": 1},
        "early_stops_still_winnable": 1,
        "outgrew": 1,
        "cut_off": 1,
        "prompt_tokens": 500,
        "completion_tokens": 35,
    }
    assert {name: summary["rows"][0][name] for name in expected} == expected
    assert summary["rows"][0]["failure_modes"]["early_termination"] == 3
    assert summary["version"] == 1 and not summary["means"]


def test_mean_is_set_against_the_mean_of_the_floors(tmp_path):
    summary = summary_of(stored(tmp_path, {MAZE: results(*[1] * 8), CORRIDORS: results(*[1] * 7, 0)}))
    floors = [stored_floors()[task].with_feedback.share for task in (MAZE, CORRIDORS)]
    assert [(row["floor"], row["clears_floor"]) for row in summary["rows"]] == [(floors[0], True), (floors[1], False)]
    (mean,) = summary["means"]
    assert (mean["level"], mean["success"], mean["floor_from"]) == ("easy", 15 / 16, "tasks")
    assert mean["floor"] == pytest.approx(np.mean(floors)) and mean["clears_floor"]


@pytest.mark.parametrize(
    "blind, data, origin",
    [(results(1, 0), None, "run"), (results(1, 0), "other", None), (results(1, None), None, None)],
)
def test_other_options_take_their_floor_only_from_a_whole_blind_run_on_the_same_data(blind, data, origin, tmp_path):
    own = stored(tmp_path / "own", {MAZE: results(1, 1)}, maze_width=7)
    row = summary_of(own, stored(tmp_path / "blind", {MAZE: blind}, player="blind", data=data, maze_width=7))["rows"][0]
    preset = stored_floors()[MAZE].with_feedback.share
    assert (row["floor"], row["floor_from"]) == ((0.5, "run") if origin else (preset, "other options"))


@pytest.mark.parametrize(
    "knobs, is_told", [({}, True), ({"history": 2}, True), ({"feedback": False}, False), ({"history": 1}, False)]
)
def test_floor_is_that_of_the_runs_own_feedback(knobs, is_told, tmp_path):
    (row,) = summary_of(stored(tmp_path, {MAZE: results(1, 0, 0, 0, 1)}, protocol=Protocol(**knobs)))["rows"]
    assert (row["floor"], row["clears_floor"]) == (stored_floors()[MAZE][is_told].share, not is_told)


@pytest.mark.parametrize(
    "told, untold, revision, floors",
    [
        ((1, 1, 1, 0), (1, 0, 0, 0), REVISION, [0.75, 0.25]),
        ((1, 0, 0, 0), (1, 1, 0, 0), REVISION, [0.5, 0.5]),  # Feedback can be ignored.
        ((1, 1, 0, 0), (1, 0, 0, 0), 3, [None, 0.5]),  # That release's blind player did ignore it.
    ],
)
def test_blind_runs_give_a_floor_for_each_setting_of_the_feedback(told, untold, revision, floors, tmp_path):
    folders = []
    for player in ("model", "blind"):
        for feedback, won in ((True, told), (False, untold)):
            given = {"player": player, "protocol": Protocol(feedback=feedback), "revision": revision, "maze_width": 7}
            folders.append(stored(tmp_path / f"{player}{feedback}", {MAZE: results(*won)}, **given))
    assert [row["floor"] if row["floor_from"] == "run" else None for row in summary_of(*folders)["rows"][:2]] == floors


def test_ablation_leaves_room_for_the_unscored_episodes_of_both_runs(tmp_path):
    first = stored(tmp_path / "a", {MAZE: results(0, 0, 1, None, 1)})
    second = stored(tmp_path / "b", {MAZE: results(1, 1, 1, 1, None)}, protocol=Protocol(history=1))
    (ablation,) = summary_of(first, second)["ablations"]
    assert (ablation["knob"], ablation["pairs"], ablation["bounds"]) == ("history", 3, [0, 4 / 5])


def test_mean_has_no_floor_while_a_task_has_not_begun(tmp_path):
    folder = stored(tmp_path, {MAZE: results(1, None), CORRIDORS: []}, 4)
    (folder / slug(CORRIDORS) / "task.json").unlink()
    (mean,) = summary_of(folder)["means"]
    assert (mean["floor"], mean["clears_floor"], mean["bounds"]) == (None, None, [1 / 8, 1])
