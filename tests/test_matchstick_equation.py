import random
import re
from fractions import Fraction

import jax
import numpy as np
import pytest
from helpers import assert_same, assert_share, difference, fresh, make, one, play, reference_frame
from hypothesis import given
from hypothesis import strategies as st

from visgym_jax.registry import describe
from visgym_jax.solvers.equation_search import depth_first
from visgym_jax.tasks.equations import ADDED, BLANK, MATCHES, SYMBOLS, to_text

EASY, HARD = "matchstick_equation/easy", "matchstick_equation/hard"


def true(text):
    if re.search(r"(?<!\d)0+[1-9]|/0+(?!\d)", text):
        return False
    left, right = (eval(re.sub(r"\d+", r"Fraction('\g<0>')", side), {"Fraction": Fraction}) for side in text.split("="))
    return left == right


def neighbours(text):
    """Each legal move in order, and what it gives, straight from the sets of matches."""
    sets = [MATCHES[SYMBOLS.index(symbol)] for symbol in text]
    gives = [(i, s) for i, held in enumerate(sets) for s in sorted(held) if held - {s} in MATCHES]
    takes = [(j, t) for j, held in enumerate(sets) for t in range(13) if t not in held and held | {t} in MATCHES]
    found = {}
    for (i, s), (j, t) in ((give, take) for give in gives for take in takes if give[0] != take[0]):
        symbols = list(text)
        symbols[i], symbols[j] = SYMBOLS[MATCHES.index(sets[i] - {s})], SYMBOLS[MATCHES.index(sets[j] | {t})]
        found[i, s, j, t] = "".join(symbols)
    return found


def plain_puzzle(rng, moves):
    while True:
        a, small, tiny, wide = rng.randint(0, 99), rng.randint(0, 20), rng.randint(0, 10), rng.randint(0, 99)
        b, less, divisor = rng.randint(0, 20), rng.randint(0, a), rng.randint(1, 20)
        text = rng.choice(
            [
                f"{a}+{wide}={a + wide}",
                f"{a}-{less}={a - less}",
                f"{small}*{b}={small * b}",
                f"{divisor * b}/{divisor}={b}",
                f"{small}+{b}*{tiny}={small + b * tiny}",
            ]
        )
        for _ in range(moves):
            options = neighbours(text)
            pair = rng.choice(sorted({move[::2] for move in options}) or [None])
            text = rng.choice([after for move, after in options.items() if move[::2] == pair] or ["1=1"])
        if not true(text) and not (moves == 2 and any(map(true, neighbours(text).values()))):
            return text


def test_there_are_nine_additions():
    added = {
        f"{SYMBOLS[symbol]}{segment}{SYMBOLS[ADDED[symbol, segment]]}" for symbol, segment in np.argwhere(ADDED >= 0)
    }
    assert added == {"068", "107", "359", "519", "546", "618", "948", "-7+", "/8*"}


@pytest.mark.parametrize(("task_id", "moves"), [(EASY, 1), (HARD, 2)])
def test_puzzles_follow_the_rules_as_written(task_id, moves):
    ours = [
        to_text(equation) for equation in np.asarray(fresh(make(task_id, filter_instances=False), 8000).task.equation)
    ]
    rng = random.Random(0)
    plain = [plain_puzzle(rng, moves) for _ in range(1500)]
    for pattern in [*map(re.escape, SYMBOLS[:-1]), *(f"^.{{{length}}}$" for length in range(5, 13))]:
        assert_share(
            [bool(re.search(pattern, text)) for text in ours],
            sum(bool(re.search(pattern, text)) for text in plain),
            1500,
        )
    assert len(set(ours)) > 6000 and not any(map(true, ours[:500]))
    assert moves == 1 or not any(true(near) for text in ours[:60] for near in neighbours(text).values())


NUMBER = st.text("00123456789", min_size=1, max_size=2)
SIDE = st.builds(
    lambda first, rest: first + "".join(map("".join, rest)),
    NUMBER,
    st.lists(st.tuples(st.sampled_from("+-*/"), NUMBER), max_size=2),
)


@given(SIDE, st.data())
def test_truth_in_both_bodies(left, data):
    value = next((str(n) for n in range(100) if true(f"{left}={n}")), "0")
    text = f"{left}={data.draw(st.sampled_from([value, value, '0' + value, left, '7']))}"
    equation = np.array([*map(SYMBOLS.index, text), *[BLANK] * (30 - len(text))], np.int8)
    for env in (make(EASY), make(EASY, kernels="jax")):
        state = one(fresh(make(EASY), 1024), 0)
        assert (env.distance(state._replace(task=state.task._replace(equation=equation))) == 0) == true(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"break_moves": 3}, {"break_moves": 3, "enforce_min_distance": False}, {"gen_retry_limit": 1}]
)
def test_other_options_give_the_same_puzzles_in_both_bodies(options):
    env = make(HARD, **options)
    states = fresh(env, 4)
    assert_same(states, fresh(make(HARD, kernels="jax", **options), 4))
    lengths = {len(env.solve(one(states, index), strategy="bfs")) - 1 for index in range(4)}
    assert lengths == {env.task.break_moves} or not env.task.enforce_min_distance


@pytest.mark.parametrize(("task_id", "too_long"), [(EASY, 156), (HARD, 263)])
def test_strategies(task_id, too_long):
    env = make(task_id)
    states, lengths = jax.device_get(fresh(env, 1024)), {"bfs": [], "dfs": [], "sos": []}
    for index in range(300):
        state = one(states, index)
        for strategy, found in lengths.items():
            plan = env.solve(state, strategy=strategy, seed=index)
            found.append(len(plan))
            assert index >= 20 or play(env, state, plan)[1].reward == 1
    assert (
        set(lengths["bfs"]) == {env.task.break_moves + 1} and env.max_steps - 1 <= max(lengths["dfs"]) <= env.max_steps
    )
    walks = [depth_first(equation, env.task.break_moves) for equation in states.task.equation]
    assert_share([walk is not None and len(walk) >= env.max_steps for walk in walks], too_long, 500)
    if task_id == EASY:
        assert set(lengths["sos"]) == {2, 4}
    else:
        assert set(lengths["sos"]) == {3, 5, 7, 9}
        assert env.solve(state, sos_seed=12, seed=1) == env.solve(state, sos_seed=12, seed=2)
        assert {len(env.solve(state, sos_max_len=4, seed=seed)) for seed in range(9)} == {3}


def test_bfs_takes_the_first_repair_and_every_strategy_recovers():
    env = make(EASY)
    for index in range(20):
        state = one(fresh(env, 1024), index)
        options = neighbours(to_text(state.task.equation))
        assert env.solve(state, strategy="bfs")[0] == ("move", *next(move for move in options if true(options[move])))
        for wrong in [move for move in options if not true(options[move])][:1]:
            astray, _ = play(env, state, [("move", *wrong)])
            assert env.distance(astray) == 2 and env.text.format(env.oracle(astray)) == "('undo', 'undo')"
            assert_same(env.from_init_state(env.to_init_state(astray)).task[:2], astray.task[:2])
            assert all(
                play(env, astray, env.solve(astray, strategy=name))[1].reward == 1 for name in ("bfs", "dfs", "sos")
            )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1+1", "must spell"),
        ("1=1=1", "must spell"),
        ("2+2=22", "cannot be mended"),
        ("4294967296=0", "too large"),
        ("1+" * 15 + "1=1", "<= 30"),
    ],
)
def test_impossible_equations_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        make(EASY).from_init_state({"broken": list(text)})


def test_long_equation_is_refused_where_its_search_would_take_hours():
    with pytest.raises(ValueError, match="up to 12 symbols"):
        describe(EASY, break_moves=3).from_init_state({"broken": list("9+9=9999999+9")})


@pytest.mark.parametrize("resolution", [None, 128])
def test_longest_and_shortest_equations_are_drawn(resolution):
    env = make(EASY, resolution=resolution)
    for first, second in [("1=1", "7=7"), ("1+" * 13 + "1=14", "1+" * 13 + "0=13")]:
        assert difference(*(env.render(env.from_init_state({"broken": list(text)})) for text in (first, second))) > 0.1


def test_picture_matches_the_references():
    frame, env = reference_frame("matchstick_equation"), make(EASY)
    ours = env.render(env.from_init_state({"broken": list("7*14=80")}))
    assert difference(ours[:50], frame[:50]) < 3 and difference(ours[50:], frame[50:]) < 4
