"""What a prompt says is read from its text, and compared with what a player then sees happen."""

import functools
import re

import jax
import numpy as np
import pytest
from helpers import difference, make

from visgym_jax.tasks.equations import BLANK, SYMBOLS

REACH, CARRY = "fetch_reach/easy", "fetch_pick_and_place/easy"
STILL, STOP = ("move", [0, 0, 0]), ("stop", "stop")


def start(env, seed=0):
    return jax.device_get(env.reset(jax.random.key(seed)))


def send(env, state, *actions):
    """The last state, with the reward and the feedback of the last action."""
    for action in map(repr, actions):
        state, step = env.step(state, env.text.parse(action))
    return jax.device_get(state), float(step.reward), env.text.feedback(action, step)


def changed(state, **fields):
    task = state.task
    return state._replace(
        task=task._replace(**{name: np.asarray(new, getattr(task, name).dtype) for name, new in fields.items()})
    )


def number(pattern, text):
    return float(re.search(pattern, text)[1])


def pixels(frame, channel):
    """The (row, column) of each pixel that is plainly red (0) or blue (2)."""
    frame = np.asarray(frame, int)
    return np.argwhere((frame[..., channel] > 90) & (np.delete(frame, channel, axis=-1).max(axis=-1) < 15))


@pytest.mark.parametrize("seed", range(3))
def test_cube_is_lifted_after_closing_as_the_prompt_says(seed):
    env, close = make(CARRY), ("gripper", 1)
    state = start(env, seed)
    assert "takes two steps, so send it twice" in env.text.prompt(state)
    plan = env.solve(state)
    for move in plan[: plan.index(close)]:
        state = env.step(state, env.text.parse(env.text.format(move)))[0]
    once, twice = (send(env, state, *[close] * count)[0] for count in (1, 2))
    assert env.observe(once)["opening"] > 0.07 and env.observe(twice)["opening"] < 0.055
    lifted = send(env, twice, *[("move", [0, 0, 1])] * 3)[0]
    assert env.observe(lifted)["block"][2] > env.observe(state)["block"][2] + 0.06


def test_stride_and_fingers_measure_what_the_prompt_says():
    env = make(CARRY)
    state = start(env)
    prompt, before = env.text.prompt(state), env.observe(state)
    assert "start closed" in prompt and before["opening"] < 0.001
    opened = env.observe(send(env, state, ("gripper", 0), STILL, STILL)[0])["opening"]
    assert 100 * opened == pytest.approx(number(r"to (\S+) cm apart", prompt), abs=0.2)
    moved = env.observe(send(env, state, ("move", [1, -1, 0.5]))[0])["grip"] - before["grip"]
    assert 100 * moved == pytest.approx(number(r"about (\S+) cm", prompt) * np.array([1, -1, 0.5]), abs=0.3)


@pytest.mark.parametrize(("task_id", "options"), [(CARRY, {}), (REACH, {"distance_threshold": 0.035})])
def test_arm_wins_within_the_stated_distance(task_id, options):
    env = make(task_id, **options)
    state = start(env)
    metres, seen = number(r"within (\S+) cm", env.text.prompt(state)) / 100, env.observe(state)
    for factor in (0.98, 1.02):
        goal = seen.get("block", seen["grip"]) + np.array([0, 0, factor * metres])
        assert send(env, changed(state, goal=goal), STOP)[1] == (factor < 1)


@pytest.mark.parametrize("options", [{}, {"camera_default_azimuth": 265, "follow_cam_azimuth": 90}])
def test_axes_point_where_the_prompt_says_in_both_views(options):
    env = make(REACH, **options)
    state = start(env)
    told = re.findall(r"x points (.*?), y points (.*?), and z points (.*?)\.", env.text.prompt(state))

    @functools.cache
    def markers(axis, sign):
        goal = np.array([1.42, 0.68, 0.47]) + 0.015 * sign * np.eye(3)[axis]
        return [pixels(half, 0) for half in np.hsplit(np.asarray(env.render(changed(state, goal=goal))), 2)]

    assert len(told) == 2
    for view, axis in np.ndindex(2, 3):
        before, after, words = markers(axis, -1)[view], markers(axis, 1)[view], told[view][axis]
        # The marker's radius is 2 cm, and it has moved by 3.
        down, right = (after.mean(axis=0) - before.mean(axis=0)) / (1.5 * np.sqrt(len(before) / np.pi))
        for part, less, more in ((right, "left", "right"), (down, "up", "down")):
            sign = (more in words) - (less in words)
            assert sign * part > 0.3 if sign else abs(part) < 0.65, (view, axis, words)
        if "you" in words:
            assert (len(after) > len(before)) == ("toward" in words), (view, axis, words)


@pytest.mark.parametrize("task_id", [REACH, CARRY])
def test_jitter_of_the_camera_leaves_the_prompt_alone(task_id):
    env = make(task_id)
    state = start(env)
    cameras = ([azimuth, elevation, *state.task.camera[2:]] for azimuth in (122, 142) for elevation in (-24, -4))
    assert len({env.text.prompt(changed(state, camera=camera)) for camera in cameras}) == 1


@pytest.mark.parametrize("task", ["mental_rotation_3d_cube", "mental_rotation_3d_objaverse"])
@pytest.mark.parametrize("options", [{}, {"action_frame": "object"}])
def test_three_angles_at_once_are_the_three_turns_in_the_stated_order(task, options):
    env = make(f"{task}/hard", **options)
    state, turns = start(env), {"yaw": [40, 0, 0], "pitch": [0, 50, 0], "roll": [0, 0, 60]}
    order = re.search(r"(\w+) is applied first, then (\w+), then (\w+)", env.text.prompt(state)).groups()
    apart = send(env, state, *[("rotate", turns[name.lower()]) for name in order])[0]
    together = send(env, state, ("rotate", [40, 50, 60]))[0]
    np.testing.assert_allclose(apart.task.rotation, together.task.rotation, atol=1e-5)


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_colour_wins_by_the_stated_formula(level):
    env = make(f"colorization/{level}")
    state = changed(start(env), hue=100, target_hue=100, saturation=0, target_saturation=0)
    most = int(
        number(r"sqrt\(\(2 \* hue error\)\^2 \+ \(saturation error\)\^2\) is at most (\d+)", env.text.prompt(state))
    )
    for name, amount in (("saturate", most), ("rotate", most // 2)):
        assert [send(env, state, (name, amount + excess), STOP)[1] for excess in (0, 1)] == [1, 0]


@pytest.mark.parametrize("radius", [30, None])
def test_grey_band_is_mentioned_if_it_is_drawn(radius):
    env = make("colorization/easy", region_radius=radius)
    state = start(env)
    photo = np.asarray(env.render(state))[:, 256:]
    grey = (np.ptp(photo, axis=-1) == 0) & (photo[..., 0] > 90) & (photo[..., 0] < 170)
    assert ("grey band" in env.text.prompt(state)) == (grey.sum() > 500) == (radius is not None)


def test_ball_has_the_stated_width_only_in_its_own_cell():
    env = make("maze_3d/easy")
    state, wide = start(env), []
    assert "over a third as wide as the picture" in env.text.prompt(state)
    for move in env.solve(state)[:-1]:
        state = send(env, state, move)[0]
        wide.append(len(set(pixels(env.render(state), 0)[:, 1])) > env.frame_shape[1] / 3)
    assert wide == [False] * (len(wide) - 1) + [True]


def test_opening_beside_the_walker_shows_only_at_the_edge():
    env, frames = make("maze_3d/easy"), []
    for side in (0, 1):
        walls = np.ones((7, 7), int)
        walls[3, 1:6], walls[2, 3] = 0, side
        stored = {"maze_map": walls, "agent_location": [3, 3], "target_location": [3, 1], "cam_dir": 1}
        frames.append(np.asarray(env.render(state := env.from_init_state(stored))))
    assert "only at its very edge" in env.text.prompt(state)
    assert difference(*(frame[:, :40] for frame in frames)) > 1 > 100 * difference(*(frame[:, 60:] for frame in frames))


def test_ascii_maze_has_the_stated_size_inside_its_border():
    env = make("maze_2d/easy")
    state = start(env)
    prompt, lines = env.text.prompt(state, ascii=True), env.text.ascii(state).split("\n")
    border = 2 * ("extra border" in prompt)
    assert len(lines) == number(r"(\d+) rows", prompt) + border
    assert len(lines[0]) == number(r"(\d+) columns", prompt) + border


def test_stick_stops_at_the_edge_and_can_vanish_in_a_corner():
    env = make("matchstick_rotation/easy")
    state = start(env)
    assert re.search("stops at the edge .* vanish in a corner", env.text.prompt(state))
    far, further = (env.render(send(env, state, ("move", [dx, 0, 0]))[0]) for dx in (5000, 9000))
    assert len(pixels(far, 2)) and difference(far, further) == 0
    corners = (send(env, state, ("move", [5000, 5000, angle]))[0] for angle in (0, 90))
    assert min(len(pixels(env.render(corner), 2)) for corner in corners) == 0


@pytest.mark.parametrize(
    ("words", "equation", "wins"),
    [
        ("* and / come before + and -", "1+2*3=7", True),
        ("* and / come before + and -", "1+2*3=9", False),
        ("division is exact", "7/2*2=7", True),
        ("division is exact", "7/2=3", False),
        ("a number like 08 makes an equation false", "08=8", False),
    ],
)
def test_equation_is_judged_as_the_prompt_says(words, equation, wins):
    env = make("matchstick_equation/easy")
    state = start(env)
    symbols = [SYMBOLS.index(symbol) for symbol in equation]
    state = changed(state, equation=symbols + [BLANK] * (len(state.task.equation) - len(symbols)))
    assert words in env.text.prompt(state) and send(env, state, STOP)[1] == wins


def test_digits_have_their_matches_in_the_stated_places():
    env = make("matchstick_equation/easy")
    state = env.from_init_state({"broken": list("1*8=3")})
    assert "The digit 1 is places 1 and 2, the digit 7 is 0, 1 and 2" in env.text.prompt(state)
    assert "6 and 9 have six matches each" in env.text.prompt(state)
    for place, digit in ((1, 6), (4, 9)):  # Each is an 8 less one match, which goes on top of the 1.
        equation = env.observe(send(env, state, ("move", [2, place, 0, 0]))[0])["equation"]
        assert (equation[0], equation[2]) == (7, digit)


def test_refusals_name_the_cause():
    env = make("sliding_block/easy")
    assert "no block 0" in send(env, start(env), ("move", (0, 1)))[2]

    env = make("patch_reassembly/easy")
    state = start(env)
    assert "wholly on the board, and on no other piece" in env.text.prompt(state)
    (_, first, *cell), (_, second, *_) = env.solve(state)[:2]
    state, _, feedback = send(env, state, ("place", (first, *cell)), ("place", (second, *cell)))
    assert f"row {cell[0]}, column {cell[1]}, piece {second} would leave the board or cover another" in feedback
    grid = np.asarray(env.observe(state)["grid"])
    assert "leftmost cell of its top row" in env.text.prompt(state)
    assert np.argwhere(grid >= 0)[0].tolist() == cell and second not in grid

    env = make("matchstick_equation/easy")
    state = env.from_init_state({"broken": list("1*8=3")})
    feedback = send(env, state, ("move", [0, 5, 4, 4]))[2]
    assert "Symbol 0 needs a match in place 5, and symbol 4 must be another one, with place 4 free" in feedback
