"""What the reasoning of demonstrations says is true, and comes from nothing but what the player has been shown."""

import re

import numpy as np
import pytest
from helpers import make

import visgym_jax as vg
from visgym_jax.demos.thoughts import thought


def played(task_id, seed=0, **keywords):
    """Each turn of a demonstration, with its thought, its action and the turn after."""
    chat = vg.TextBatch(make(task_id))
    turn = chat.reset([seed])[0]
    for action in map(turn.env.text.format, turn.env.solve(turn.state, seed=seed, **keywords)):
        before, turn = turn, chat.step({0: action})[0]
        yield before, thought(before, action, seed), action, turn


@pytest.mark.parametrize("task_id", ["maze_2d/easy"])
def test_a_maze_is_told_as_its_ascii_view_has_it(task_id):
    ways = {"right": (0, 1), "up": (-1, 0), "left": (0, -1), "down": (1, 0)}
    for before, text, action, after in (each for seed in range(4) for each in played(task_id, seed, num_steps=20)):
        cells = np.array(list(map(list, before.env.text.ascii(before.state).splitlines())))
        (me,), target = np.argwhere(cells == "A"), np.argwhere(cells == "T")
        if "stop" not in action:
            place, free, choice = text.split(". ")
            told = sum(int(count) * np.array(ways[way]) for count, way in re.findall(r"(\d+) cells? (\w+)", place))
            assert (me + told == (target[0] if len(target) else me)).all()
            assert {way for way in ways if way in free} == {x for x in ways if cells[tuple(me + ways[x])] != "#"}
            assert ("off the shortest" in choice) == (after.distance > before.distance)


@pytest.mark.parametrize("task_id", ["maze_3d/easy"])
def test_a_corridor_tells_nothing_of_the_rest_of_the_maze(task_id):
    """Every inner cell that is out of the line of sight is made wall, or floor, and the words stay."""
    for before, text, action, _ in played(task_id):
        maze, hidden = before.state.task.maze, np.ones((7, 7), bool)
        hidden[
            tuple(
                slice(None) if x else at
                for x, at in zip(np.asarray(before.state.task.pose[1]), maze.agent, strict=True)
            )
        ] = False
        for fill in (-1, 5):
            task = before.state.task._replace(maze=maze._replace(distances=np.where(hidden, fill, maze.distances)))
            other = vg.Turn(
                before.opening,
                type(before.episode)(**vars(before.episode) | {"state": before.state._replace(task=task)}),
                before.view,
                before.previous,
            )
            assert thought(other, action, 0) == text


@pytest.mark.parametrize("task_id", ["matchstick_rotation/easy"])
def test_a_stick_tells_nothing_of_the_scale(task_id):
    chat, (first, text, action, _) = vg.TextBatch(make(task_id)), next(played(task_id))
    stored = first.env.to_init_state(first.state)
    other = chat.reset(init_states=[stored | {"scale": stored["scale"] / 2}])[0]
    assert other.state.task.scale != first.state.task.scale and thought(other, action, 0) == text


@pytest.mark.parametrize("task_id", ["matchstick_equation/easy"])
def test_an_equation_is_called_true_when_it_is(task_id):
    verdicts = set()
    for _, text, _, _ in (each for seed in range(8) for each in played(task_id, seed)):
        if found := re.search(r"That gives (\S+)=(\S+), which is (not yet )?true", text):
            holds = not re.search(r"\b0\d|/0|^\D|\D\D|\D$", f"{found[1]}={found[2]}") and eval(
                f"{found[1]}=={found[2]}"
            )
            assert holds == (not found[3])
            verdicts.add(holds)
    assert verdicts == {False, True}
