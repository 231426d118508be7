"""Each rule is held against players whose fault is known."""

import asyncio
import collections

import pytest
from helpers import make

import visgym_jax as vg
from visgym_jax.evaluation.blind.floors import stored_floors
from visgym_jax.evaluation.diagnosis import failure_modes
from visgym_jax.evaluation.instances import Instance
from visgym_jax.evaluation.recording import play
from visgym_jax.evaluation.server import Reply

EPISODES = 24
THERE_AND_BACK = {
    "maze_3d/easy": ("turn(1)", "turn(2)"),
    "jigsaw/easy": ("swap(0, 0, 1, 1)",) * 2,
    "matchstick_rotation/easy": ("move(0.3, 0.7, 11.1)", "move(-0.3, -0.7, -11.1)"),
    "mental_rotation_3d_cube/easy": ("rotate(17.3, 0, 0)", "rotate(-17.3, 0, 0)"),
}


def best(turn):
    return turn.env.text.format(turn.env.oracle(turn.state))


def blind(turn):
    return [*stored_floors()[turn.env.id].without_feedback.strategy.plain_moves(), "stop"][turn.steps]


def looping(turn):
    """It keeps to its first move."""
    return turn.trail()[1].reply if turn.steps else best(turn)


def forgetful(turn):
    """It goes there and back, with a pause after each return so that no short block repeats."""
    return [*THERE_AND_BACK[turn.env.id], "?", "?", "?"][turn.steps % 5]


def quitting(turn):
    return "stop"


def silent(turn):
    """It makes good moves, but then no more replies can be read. It has none of the faults."""
    is_last = turn.env.step(turn.state, turn.env.oracle(turn.state))[0]
    return best(turn) if turn.env.distance(is_last) and turn.steps < 2 else "Hm."


def never_stopping(turn):
    return best(turn) if turn.env.distance(turn.state) else "Hm."


def shares(task_id, player, folder, episodes=EPISODES):
    """Of the lost episodes, for each mode."""

    async def reply(turn, seed):
        return Reply(player(turn))

    async def play_all():
        pool = vg.Pool(vg.TextBatch(make(task_id), picture_size=16))
        games = (play(pool, reply, Instance("", n), folder / f"{n}.json", is_costly=False) for n in range(episodes))
        return [episode for episode, _ in await asyncio.gather(*games) if not episode.reward]

    lost = asyncio.run(play_all())
    counts = collections.Counter(mode for episode in lost for mode in failure_modes(episode))
    return {mode: count / len(lost) for mode, count in counts.items()}


@pytest.mark.parametrize("task_id", ["maze_2d/easy", "maze_3d/easy", "matchstick_equation/easy"])
def test_blind_player_is_found_not_to_use_the_picture(task_id, tmp_path):
    assert shares(task_id, blind, tmp_path)["not_using_picture"] >= 0.75


@pytest.mark.parametrize("task_id", THERE_AND_BACK)
@pytest.mark.parametrize(
    ("player", "mode", "alone"),
    [
        (looping, "action_looping", False),
        (forgetful, "state_mismanagement", False),
        (quitting, "early_termination", True),
        (never_stopping, "not_using_picture", True),
    ],
)
def test_each_fault_is_found(task_id, player, mode, alone, tmp_path):
    found = shares(task_id, player, tmp_path, 6)
    assert found[mode] == 1 and (len(found) == 1 or not alone)


@pytest.mark.parametrize("task_id", ["maze_2d/easy", "maze_3d/easy", "sliding_block/easy"])
def test_player_with_none_of_the_faults_is_not_flagged(task_id, tmp_path):
    assert not shares(task_id, silent, tmp_path, 6)
