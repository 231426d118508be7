"""On generated data, players that skip part of a task win about as often as chance.

Most are given a perfect list of what is in the picture, and the best of a family of rules is taken after the fact.
"""

import collections
import functools
import itertools
import math

import jax
import numpy as np
import pytest
from helpers import fresh, make

from visgym_jax.data.labelled.counting import CountingSource, GeneratedCounting, Wanted
from visgym_jax.data.labelled.pointing import SCENE, GeneratedPointing, PointingSource

SCENES = 600
levels = pytest.mark.parametrize("level", ["easy", "hard"])


def assert_near_chance(wins, chance, trials=None):
    """`wins` has a row for each episode, and a column for each player. None is four standard errors over `chance`."""
    wins = np.asarray(wins, float).reshape(len(wins), -1)
    assert wins.mean(axis=0).max() <= chance + 4 * math.sqrt(chance * (1 - chance) / (trials or len(wins)))


def commonest(answers, clues=None):
    """The wins of a player who has learnt, from the first half, the commonest answer for each clue."""
    pairs, seen = list(zip(clues or [None] * len(answers), answers, strict=True)), collections.defaultdict(list)
    for clue, answer in pairs[: len(pairs) // 2]:
        seen[clue].append(answer)
    return [answer == max(seen[clue], key=seen[clue].count, default=None) for clue, answer in pairs[len(pairs) // 2 :]]


def ranked(things, measures):
    """The things in order of each measure, one list after another: a player takes one place in it."""
    return [thing for measure in measures for thing in sorted(things, key=measure)]


def off_centre(figure):
    return math.hypot(figure.x - SCENE[0] / 2, figure.y - SCENE[1] / 2)


@functools.cache
def counting_scenes(counts):
    """The kind asked about, its count, and the figures from left to right, which hides the order of their making."""
    catalog = GeneratedCounting(CountingSource(SCENES), Wanted(counts, (96, 96), "stretch"), None)
    scenes = map(catalog.scene, catalog.pool)
    return [(catalog.categories[kind], n, sorted(placed, key=lambda f: f.x)) for kind, n, placed, _ in scenes]


def kinds_in_order(placed):
    """By count, mean size, place, and by how many figures share the colour or the shape."""
    kinds = {name: [f for f in placed if f.name == name] for name in dict.fromkeys(f.name for f in placed)}
    measures = [
        len,
        lambda own: np.mean([f.radius for f in own]),
        lambda own: min(map(off_centre, own)),
        lambda own: sum(f.colour == own[0].colour or f.shape == own[0].shape for f in placed),
        lambda own: own[0].name,
    ]
    return ranked(kinds.values(), measures)


@pytest.mark.parametrize("counts", [(2, 20), (5, 30)])
def test_counting_needs_the_question_and_the_picture(counts):
    scenes = counting_scenes(counts)
    kinds, answers, _ = zip(*scenes, strict=True)
    assert_near_chance([[len(own) == n for own in kinds_in_order(placed)] for _, n, placed in scenes], 1 / 6)
    assert_near_chance([round(len(placed) / 6) == n for _, n, placed in scenes], 1 / 6)
    for clues in (None, kinds):
        assert_near_chance(commonest(answers, clues), 1 / (counts[1] - counts[0] + 1))


@pytest.mark.parametrize("word", [0, 1], ids=["colour", "shape"])
def test_counting_needs_both_words(word):
    """Two kinds have the word in half of the scenes, and three in the others."""
    wins = []
    for kind, count, placed in counting_scenes((5, 30)):
        tally = collections.Counter(f.name for f in placed if f.name.split()[word] == kind.split()[word]).values()
        wins.append([guess == count for guess in (min(tally), max(tally), sum(tally))])
    assert_near_chance(wins, (1 / 2 + 1 / 3) / 2)


@functools.cache
def pointing_scenes():
    """The phrase's four words, the figure meant, and the figures from left to right."""
    catalog = GeneratedPointing(PointingSource(SCENES), (96, 96), "stretch", None)
    asked = np.asarray(fresh(make("referring_dot_pointing/easy"), 1024).task.sentence)
    scenes = [(x[0][n].split(), x[1][n], x[1]) for x, n in zip(map(catalog.scene, catalog.pool), asked, strict=False)]
    return [((*words[1:4], words[-2]), meant, sorted(placed, key=lambda f: f.x)) for words, meant, placed in scenes]


def words_for(figure):
    places = {"left": figure.x < 320, "right": figure.x > 320, "top": figure.y < 160, "bottom": figure.y > 320}
    return {"large" if figure.radius > 45 else "small", figure.colour, figure.shape, *filter(places.get, places)}


def figures_in_order(candidates, placed):
    """The largest, the most central, the topmost, the odd one out and the hub of the others are all in this list."""
    words = {figure: words_for(figure) for figure in placed}
    measures = [
        lambda f: f.radius,
        off_centre,
        lambda f: (f.y, f.x),
        lambda f: sum(len(words[f] & other) for other in words.values()),
        lambda f: sorted(math.hypot(f.x - other.x, f.y - other.y) for other in placed)[1],
    ]
    return ranked(candidates, measures)


@pytest.mark.parametrize("read", [(), (0,), (1,), (2,), (3,), *itertools.combinations(range(4), 3)], ids=str)
def test_each_word_that_is_not_read_halves_the_wins_in_pointing(read):
    wins = []
    for words, meant, placed in pointing_scenes():
        candidates = [figure for figure in placed if {words[place] for place in read} <= words_for(figure)]
        wins.append([figure is meant for figure in figures_in_order(candidates, placed)])
    assert_near_chance(wins, 2.0 ** (len(read) - 4))


def test_pointing_needs_the_picture():
    """The player reads the phrase, and marks a fixed point for its place. One of the eight figures there is meant."""
    x, y = np.mgrid[20:640:40, 20:480:40]
    for place in ("left", "right", "top", "bottom"):
        meant = [figure for words, figure, _ in pointing_scenes() if words[3] == place]
        assert_near_chance([np.hypot(x - f.x, y - f.y) < f.radius for f in meant], 1 / 8)


def test_clips_need_their_caption_for_the_direction():
    """The player finds the order up to its direction, and learns the commonest direction for each kind of change."""
    catalog = make("video_unshuffle/easy", num_generated=200, window=2, resolution=128).bank.catalog
    directions, changes = [], []
    for item in catalog.pool:
        frames = np.split(catalog.decode(item)["pixels"], 4)
        first, last = (np.argwhere(((frame < 125) | (frame > 205)).any(axis=-1)) for frame in (frames[0], frames[-1]))
        trends = np.append(last.mean(axis=0) - first.mean(axis=0), 10 * math.log(len(last) / len(first)))
        signs = np.sign(trends) * (abs(trends) > abs(trends).max() / 3)
        directions.append(signs[signs != 0][0])
        changes.append(tuple(signs * directions[-1]))
    assert len(set(changes)) >= 3
    assert_near_chance(commonest(directions, changes), 1 / 2)


@pytest.mark.parametrize(
    ("task_id", "chance"),
    [
        ("jigsaw/easy", 1 / 23),
        ("video_unshuffle/easy", 1 / 23),
        ("zoom_in_puzzle/easy", 1 / 23),
        ("mental_rotation_2d/easy", 21 / 339),
        ("mental_rotation_3d_objaverse/easy", 0.005),  # Three uniform angles give some turns more often than others.
    ],
)
def test_one_episodes_solution_wins_few_others(task_id, chance):
    """The picture is unseen: the moves that win one of the first 64 episodes are made in all the rest."""
    env = make(task_id)
    states = fresh(env, 1024)

    @jax.jit
    @jax.vmap
    def wins_by_copying(leader):
        def move(carry, _):
            leader, others = carry
            action = env.oracle(leader)
            others, step = jax.vmap(env.step, (0, None))(others, action)
            return (env.step(leader, action)[0], others), step.reward

        return jax.lax.scan(move, (leader, states), length=5)[1].sum(axis=0)

    wins = np.asarray(wins_by_copying(jax.tree.map(lambda leaf: leaf[:64], states)))
    assert wins.diagonal().all()
    assert_near_chance(wins[:, 64:].T, chance)
