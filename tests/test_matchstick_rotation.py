import gymnasium
import jax
import numpy as np
import pytest
from helpers import assert_same, assert_share, assert_uniform, difference, fresh, make, one, play, reference_frame

EASY = "matchstick_rotation/easy"
FIRST = {
    "scale": 2.6812706941008084,
    "target_mid": [14.311223113529909, 41.58335740784682],
    "target_ang": 54.886257334838895,
    "initial_mid": [2.3253078322344543, 2.7736297222091633],
    "initial_ang": 178.9686016802897,
}


@pytest.mark.parametrize(("level", "solved"), [("easy", 45), ("hard", 9)])
def test_draws_match_the_reference(level, solved):
    env = make(f"matchstick_rotation/{level}", filter_instances=False)
    states = fresh(env, 20_000)
    assert_share(jax.vmap(env.distance)(states) == 0, solved, 5000)
    task = states.task
    shares = np.c_[
        (task.scale - 0.3) / 2.7,
        task.mid * task.scale[:, None] / 120,
        task.target_mid * task.scale[:, None] / 120,
        task.angle / 360,
    ]
    assert_uniform((3 * shares).astype(int), 3**6)


def test_probing_demonstration_is_the_references():
    env = make(EASY)
    texts = [env.text.format(move) for move in env.solve(env.from_init_state(FIRST), num_steps=3)[:-1]]
    assert texts == [f"('move', {move})" for move in ([0.0, 2.0, 0.0], [0.0, 1.0, 0.0], [4.5, 11.5, 55.9])]


def test_demonstrations_win_although_probes_are_clipped():
    env = make("matchstick_rotation/hard")
    states = fresh(env, 1024)
    for index in np.argsort(states.task.scale)[-40:]:
        state = one(states, index)
        for strategy in ("unit_first", "stochastic"):
            plan = env.solve(state, strategy=strategy, num_steps=8, seed=index)
            assert len(plan) == 9 and play(env, state, plan)[1].reward == 1
        assert len({np.sign(move[1]) for move in plan[:-2]} - {0}) == 1


def test_nothing_shown_gives_the_scale_away():
    shown = []
    for scale in (0.5, 2.0):
        gym = gymnasium.make(EASY)
        frame, _ = gym.reset(
            init_state=FIRST
            | {"scale": scale, "target_mid": [30 / scale, 90 / scale], "initial_mid": [64 / scale, 8 / scale]}
        )
        seen = frame, gym.jax_env.observe(gym.state), gym.jax_env.render_goal(gym.state)
        shown.append(
            (seen, gym.get_prompt(), gym.step("('move', [500, 0, 1])")[4]["env_feedback"], gym.jax_env.actions)
        )
    assert_same(shown[0][0], shown[1][0])
    assert shown[0][1:] == shown[1][1:]


def test_huge_moves_are_clipped_on_a_wide_canvas():
    env = make(EASY, canvas_size=(160, 90))
    state = env.from_init_state(FIRST | {"scale": 2, "target_mid": [1, 1]})
    for text, mid in [("[1e300, -1e300, 1e300]", [80, 0]), (f"[-5, {10**400}, -725]", [70, 45])]:
        state, _ = env.step(state, env.text.parse(f"('move', {text})"))
        assert state.task.mid.tolist() == mid and 0 <= state.task.angle < 360
    assert env.step(state, env.text.parse("('move', [1e999, 0, 0])"))[1].outcome == 2


def test_picture_matches_the_references():
    frame, env = reference_frame("matchstick_rotation"), make(EASY)
    ours = np.asarray(env.render(env.from_init_state(FIRST)))
    assert difference(ours, frame) < 0.15
    for channel in (0, 2):  # The blue stick takes red from the white, and the red one blue.
        inks = [255 - picture[50:355, 52:359, channel].astype(float) for picture in (ours, frame)]
        assert inks[0].sum() == pytest.approx(inks[1].sum(), rel=0.08)


def test_split_does_not_hang_on_the_last_bit_of_a_real_number():
    env = make(EASY)
    sticks, is_test = fresh(env, 20_000).task, jax.jit(jax.vmap(lambda sticks: env.sieve.is_for_test(sticks)))
    nudged = jax.tree.map(lambda leaf: np.nextafter(leaf, np.float32(np.inf)), sticks)
    assert (is_test(sticks) != is_test(nudged)).mean() < 0.001
    assert abs(is_test(sticks).mean() - 0.2) < 0.01
