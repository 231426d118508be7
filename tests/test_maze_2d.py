import jax
import numpy as np
import pytest
from helpers import assert_same, assert_share, assert_uniform, fresh, make, one, play, reference_frame, rows

SAMPLE = 20_000


def open_room(height, width, agent):
    walls = np.pad(np.zeros((height - 2, width - 2), int), 1, constant_values=1)
    return {"maze_map": walls, "agent_location": agent, "target_location": [1, 1]}


@pytest.mark.parametrize(
    ("level", "lengths", "too_long"),
    [
        ("easy", {12: 3615, 16: 1083, 20: 255, 24: 45, 28: 2}, 302),
        ("hard", {16: 2779, 20: 1430, 24: 545, 28: 197, 32: 38, 36: 7, 40: 4}, 49),
    ],
)
def test_path_lengths_match_the_reference(level, lengths, too_long):
    env = make(f"maze_2d/{level}", filter_instances=False)
    states = fresh(env, SAMPLE)
    distances = np.asarray(jax.vmap(env.distance)(states))
    for length, count in lengths.items():
        assert_share(distances == length, count, 5000)
    assert_share(distances >= env.max_steps, too_long, 5000)
    assert_uniform(states.task.agent, 4)
    assert (states.task.agent + states.task.target == env.task.maze_width - 1).all()


def test_every_spanning_tree_is_equally_likely_from_every_corner():
    tasks = fresh(make("maze_2d/easy", maze_width=7, maze_height=7, filter_instances=False), 40_000).task
    assert_uniform(rows((tasks.walls, tasks.agent)), 4 * 192)


@pytest.mark.parametrize(("height", "width"), [(5, 9), (9, 5)])
def test_walls_stop_the_agent_on_all_four_sides(height, width):
    env = make("maze_2d/easy", maze_height=height, maze_width=width)
    assert env.frame_shape == (25 * height, 25 * width, 3)
    for way, end in enumerate([(2, width - 2), (1, 2), (2, 1), (height - 2, 2)]):
        state = env.from_init_state(open_room(height, width, [2, 2]))
        for _ in range(9):
            state, step = env.step(state, env.action("move", way))
        assert tuple(state.task.agent) == end and env.reasons[step.reason] == "wall"
        assert env.render(state)[25 * end[0] + 12, 25 * end[1] + 12].tolist() == [0, 0, 255]


@pytest.mark.slow
@pytest.mark.parametrize(("height", "width"), [(3, 3), (3, 9), (15, 5), (63, 63)])
def test_other_sizes_are_trees_in_both_bodies(height, width):
    size = {"maze_height": height, "maze_width": width, "filter_instances": False}
    env = make("maze_2d/easy", **size)
    states = fresh(env, 2)
    assert_same(states, fresh(make("maze_2d/easy", kernels="jax", **size), 2))
    assert (~states.task.walls[0]).sum() == 2 * (height // 2) * (width // 2) - 1
    assert_same(env.from_init_state(env.to_init_state(one(states, 0))), one(states, 0))


def test_padding_counts_the_stop():
    env = make("maze_2d/easy", max_steps=99)
    state = env.reset(jax.random.key(0))
    length = int(env.distance(state))
    assert [len(env.solve(state, num_steps=length + n)) - length for n in range(6)] == [1, 1, 3, 3, 5, 5]
    arrived, _ = play(env, state, env.solve(state)[:-1])
    assert env.solve(arrived, num_steps=9) == [("stop",)]


def test_observation_and_ascii_show_the_map():
    env = make("maze_2d/easy", maze_height=3, maze_width=5)
    state = env.from_init_state(open_room(3, 5, [1, 3]))
    assert env.text.ascii(state) == "#######\n#######\n##T A##\n#######\n#######"
    seen = {name: value.tolist() for name, value in env.observe(state).items()}
    assert seen == {"walls": [[1] * 5, [1, 0, 0, 0, 1], [1] * 5], "agent": [1, 3], "target": [1, 1]}
    assert "'A'" in env.text.prompt(state, ascii=True) and "red" not in env.text.prompt(state, ascii=True)


@pytest.mark.parametrize(
    ("cell", "value", "message"), [((0, 2), 0, "border"), ((1, 2), 1, "no path"), ((1, 3), 1, "not a floor cell")]
)
def test_impossible_maps_are_refused(cell, value, message):
    stored = open_room(3, 5, [1, 3])
    stored["maze_map"][cell] = value
    with pytest.raises(ValueError, match=message):
        make("maze_2d/easy", maze_height=3, maze_width=5).from_init_state(stored)


def test_picture_is_the_references_to_the_pixel():
    frame = reference_frame("maze_2d")[:225, :225]
    middles, corners = frame[12::25, 12::25], frame[::25, ::25]
    agent, target = (
        np.argwhere((cells == colour).all(-1))[0] for cells, colour in [(middles, (0, 0, 255)), (corners, (255, 0, 0))]
    )
    env = make("maze_2d/easy")
    stored = {"maze_map": (corners[..., 0] == 169).astype(int), "agent_location": agent, "target_location": target}
    assert_same(env.render(env.from_init_state(stored)), frame)
