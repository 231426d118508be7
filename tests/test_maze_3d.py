import jax
import numpy as np
import pytest
from helpers import assert_same, assert_share, difference, fresh, make, one, play, reference_frame, rows
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from visgym_jax.tasks.maze_3d import HEADINGS


def walker(env, picture, heading):
    """From rows of characters: '#' is wall, 'A' the agent, 'T' the target and '*' both."""
    cells = np.array([list(row) for row in picture.split()])
    agent, target = (np.argwhere(np.isin(cells, [mark, "*"]))[0] for mark in "AT")
    stored = {"maze_map": (cells == "#").astype(int), "agent_location": agent, "target_location": target}
    return env.from_init_state(stored | {"cam_dir": heading})


def corridor(row):
    return " ".join(["#######", row, *["#######"] * 5])


def ball(frame):
    return (np.abs(np.asarray(frame, int) - (255, 0, 0)) < 60).all(axis=-1)


@pytest.mark.parametrize(
    ("level", "lengths"),
    [
        ("easy", {(9, 9): 1454, (10, 10): 1479, (11, 11): 1233, (12, 12): 275, (16, 16): 460, (20, 20): 54}),
        ("hard", {(13, 18): 3615, (20, 24): 1148, (25, 29): 205, (30, 99): 32}),
    ],
)
def test_solution_lengths_match_the_reference(level, lengths):
    env = make(f"maze_3d/{level}", filter_instances=False)
    states = fresh(env, 40_000)
    distances = np.asarray(jax.vmap(env.distance)(states))
    for (least, most), count in lengths.items():
        assert_share((distances >= least) & (distances <= most), count, 5000)
    ahead = np.asarray(states.task.maze.agent) + HEADINGS[states.task.heading]
    assert not np.asarray(states.task.maze.walls)[np.arange(40_000), ahead[:, 0], ahead[:, 1]].any()
    if level == "easy":
        assert len(set(rows(states.task))) == 1088


@pytest.mark.parametrize(("height", "width"), [(5, 9), (9, 5)])
def test_walls_stop_the_walker_on_all_four_sides(height, width):
    env = make("maze_3d/easy", maze_height=height, maze_width=width, max_steps=40)
    walls = np.pad(np.zeros((height - 2, width - 2), int), 1, constant_values=1)
    for heading, end in enumerate([(height - 2, 2), (2, width - 2), (1, 2), (2, 1)]):
        stored = {"maze_map": walls, "agent_location": [2, 2], "target_location": [1, 1], "cam_dir": heading}
        state = env.from_init_state(stored)
        for _ in range(9):
            state, step = env.step(state, env.action("move", 0))
        assert tuple(state.task.maze.agent) == end and env.reasons[step.reason] == "wall"


@pytest.mark.parametrize(
    ("row", "across"),
    [("#*....#", 427), ("#AT...#", 212), ("#A.T..#", 141), ("#A..T.#", 106), ("#A...T#", 85), ("#TA...#", 0)],
)
def test_ball_is_as_wide_as_in_the_reference(row, across):
    env = make("maze_3d/easy")
    state = walker(env, corridor(row), 1)
    seen = ball(env.render(state))
    assert seen.any(axis=0).sum() == pytest.approx(across, abs=1.5) == seen.any(axis=1).sum()
    assert env.observe(state)["ball"].max() == (across and row.replace("*", "T").index("T"))


def test_view_is_not_mirrored_and_walls_hide_the_ball():
    env = make("maze_3d/easy")
    state = walker(env, "####### ###T### ###.### #A....# ####### ####### #######", 1)
    closed = walker(env, "####### ####### ####### #A...T# ####### ####### #######", 1)
    depths = np.asarray(env.observe(state)["walls"])
    assert (depths[:32] > depths[:31:-1]).any() and (depths[:32] >= depths[:31:-1]).all()
    frame, other = np.asarray(env.render(state)), np.asarray(env.render(closed))
    assert not ball(frame).any() and not env.observe(state)["ball"].any()
    assert difference(frame[:, :450], other[:, :450]) > 1
    assert_same(frame[:, 574:], other[:, 574:])


@given(st.integers(0, 1023), st.integers(0, 3))
def test_turning_the_whole_maze_changes_no_view(index, heading):
    env = make("maze_3d/hard", resolution=128)
    stored = env.to_init_state(one(fresh(make("maze_3d/hard"), 1024), index)) | {"cam_dir": heading}
    turned = {name: [8 - stored[name][1], stored[name][0]] for name in ("agent_location", "target_location")}
    turned |= {"maze_map": np.rot90(stored["maze_map"]), "cam_dir": (heading + 1) % 4}
    assert_same(env.render(env.from_init_state(stored)), env.render(env.from_init_state(turned)))


@pytest.mark.slow
@pytest.mark.parametrize("size", [(17, 16), (336, 336), (33, 90)])
def test_render_size_is_honoured_by_both_bodies(size):
    states = one(fresh(make("maze_3d/hard"), 1024), slice(32))
    frames = [jax.vmap(make("maze_3d/hard", render_size=size, kernels=k).render)(states) for k in ("auto", "jax")]
    assert frames[0].shape == (32, *size[::-1], 3)
    assert_same(*frames)


def test_padding_adds_pairs_of_turns():
    env = make("maze_3d/easy", max_steps=99)
    state = env.reset(jax.random.key(0))
    length = int(env.distance(state))
    assert [len(env.solve(state, num_steps=length + n)) - length for n in range(5)] == [1, 3, 3, 5, 5]
    arrived, _ = play(env, state, [*env.solve(state)[:-1], ("turn", 3)])
    assert env.solve(arrived, num_steps=9) == [("stop",)]


def test_picture_matches_the_references():
    frames, env = reference_frame("maze_3d"), make("maze_3d/easy")
    for theirs, picture in [
        (frames[:, :384], "####### ####### ##.#### #A..T## ####### ####### #######"),
        (frames[:, -384:], corridor("#....*#")),
    ]:
        ours = Image.fromarray(np.asarray(env.render(walker(env, picture, 1)))).resize((384, 216))
        assert (ball(ours) != ball(theirs)).sum() < 0.05 * ball(theirs).sum()
        # The reference's stone is a photograph, so only areas can agree.
        assert difference(ours.reduce(12), Image.fromarray(theirs).reduce(12)) < 6
