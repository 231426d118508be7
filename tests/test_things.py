"""The generated scenes of things: their labels are true of what is drawn, and no shortcut beats chance."""

import collections
import functools
import re
import zlib

import jax
import numpy as np
import pytest
from helpers import assert_same, assert_uniform, difference, fresh, make, one, unsplit
from PIL import Image
from scipy import ndimage
from test_shortcuts import assert_near_chance, commonest

from visgym_jax.data.scenes.clips import Clips
from visgym_jax.data.scenes.counting import CountingScenes
from visgym_jax.data.scenes.pointing import THINGS, PointingScenes
from visgym_jax.data.scenes.things import COLOURS, DIAMETER, NAMES, PAINTS, decoded, shapes
from visgym_jax.kernels.sprites.atlas import prepared
from visgym_jax.kernels.sprites.scene import Ground, Scene

HALF = (240, 320)
EASY, HARD, MOST = (CountingScenes.of(HALF, HALF, counts, None) for counts in ((2, 20), (5, 30), (46, 48)))
POINTING, CLIPS = PointingScenes(HALF, HALF), Clips.of((112, 112), 5, None)
SOLID = shapes()[..., 3] > 63

Thing = collections.namedtuple("Thing", "x y size colour noun")


def for_each(recipe, count, function, atlas=None):
    numbers = np.arange(count, dtype=np.int32) * 104_729
    return jax.device_get(jax.jit(jax.vmap(function, (None, 0)))(atlas or dict(recipe.atlas()), numbers))


def scene_of(recipe, atlas, number):
    return recipe.scene(atlas, number, None) if isinstance(recipe, Clips) else recipe.scene(atlas, number)


@functools.cache
def facts(recipe, count):
    """Each item's labels, and its sprites by page."""

    def read(atlas, number):
        labels = {name: rows[number] for name, rows in recipe.arrays(atlas, "auto").items() if name != "pixels"}
        return labels, jax.tree.map(lambda x: x.reshape(len(x), -1), scene_of(recipe, atlas, number).sprites)

    return for_each(recipe, count, read)


@functools.cache
def owners(recipe, count):
    """The sprite that each pixel shows, or -1: the scenes are drawn on black, with flat shapes in telltale colours."""
    flat = shapes()[..., [3, 0, 0, 3]] * np.uint8([1, 0, 0, 1])
    plain = prepared(flat, DIAMETER, np.zeros(len(NAMES)), np.zeros((1, 8, 8), np.uint8), recipe.page)
    plain = plain._replace(texels=np.where(plain.texels & 255 > 63, 127, 128 << 8).astype(np.int32))

    def draw(atlas, number):
        def scene(number):
            sprites = scene_of(recipe, atlas, number).sprites
            colours = np.arange(2, sprites.x[0].size + 2, dtype=np.int32).reshape(sprites.x.shape[1:])
            colours += colours > 128  # A share of 127 in 128 would darken 128 and 129 to the same red.
            return Scene(Ground(*[0 * number] * 5), sprites._replace(colour=colours + 0 * sprites.x))

        return recipe.paintings(scene, atlas, "auto", getattr(recipe, "frames", 1))[number][..., 0]

    reds = for_each(recipe, count, draw, dict(recipe.atlas()) | plain._asdict()).astype(np.int16)
    return reds - 1


def shares_in_sight(recipe, count):
    sprites = jax.tree.map(lambda field: field[:count, 0], facts(recipe, 600)[1])
    seen = np.array([np.bincount(x.ravel() + 1, minlength=sprites.x.shape[1] + 1)[1:] for x in owners(recipe, count)])
    used = sprites.radius > 0
    assert not seen[~used].any()
    return seen[used] / (SOLID.sum(axis=(1, 2))[sprites.shape] * (sprites.radius / DIAMETER) ** 2)[used]


def orders(things, measures):
    """The things in order of each measure, one list after another: a player takes one place in it."""
    return [thing for measure in measures for thing in sorted(things, key=measure)]


@pytest.mark.parametrize(
    ("recipe", "checksum"),
    [
        (CountingScenes.of((70, 61), (45, 61), (30, 48), None), 3719756642),
        (PointingScenes((50, 50), (50, 50)), 2656061041),
        (Clips.of((21, 37), 3, None), 1703237009),
    ],
    ids=["counting", "pointing", "clips"],
)
def test_both_bodies_give_the_released_bytes(recipe, checksum):
    """Stored episodes depend on them, so a change needs a new recipe."""
    y, x = (
        np.random.default_rng(0).integers(0, (recipe.size[0] * getattr(recipe, "frames", 1), recipe.size[1]), (40, 2)).T
    )

    def draw(atlas, number):
        both = [recipe.arrays(atlas, kernels)["pixels"] for kernels in ("auto", "jax")]
        return [pixels[number] for pixels in both], [pixels[number, y, x] for pixels in both]

    (pictures, others), probes = for_each(recipe, 60, draw)
    assert_same(pictures, others)
    assert_same(probes, [pictures[:, y, x]] * 2)
    assert zlib.crc32(pictures.tobytes()) == checksum


@pytest.mark.slow
@pytest.mark.parametrize("task", ["counting", "referring_dot_pointing", "video_unshuffle"])
def test_a_key_gives_one_scene_at_every_resolution(task):
    large, small = (make(f"{task}/easy", resolution=side) for side in (256, 128))
    state = large.reset(jax.random.key(3))
    assert_same(small.reset(jax.random.key(3)), state)
    assert difference(Image.fromarray(np.asarray(large.render(state))).reduce(2), small.render(state)) < 9
    assert_same(small.from_init_state(large.to_init_state(state)).task, state.task)


@pytest.mark.parametrize("recipe", [EASY, HARD, MOST], ids=["easy", "hard", "most"])
def test_counts_are_true_and_every_thing_is_mostly_in_sight(recipe):
    labels, sprites = facts(recipe, 600)
    kinds = np.where(sprites.radius > 0, sprites.shape, -1)
    assert_same((kinds == labels["category"][..., None]).sum(axis=2, dtype=np.int32), labels["count"])
    assert (labels["count"].min(), labels["count"].max()) == recipe.counts
    assert all(len(set(row)) == 3 for row in (*labels["count"], *labels["category"]))
    shares = shares_in_sight(recipe, 200)
    assert shares.min() > 0.6 and (shares < 0.95).mean() > 0.1


@pytest.mark.parametrize("recipe", [EASY, HARD], ids=["easy", "hard"])
def test_counting_needs_the_question_and_the_picture(recipe):
    """The first players count perfectly, and pick a kind by its count, size, place, colours or name."""
    (labels, sprites), wins, answers, (least, most) = facts(recipe, 600), [], [], recipe.counts
    for item, (kinds, counts) in enumerate(zip(labels["category"], labels["count"], strict=True)):
        x, y, radius, shape, _, colour = (field[item, 0, sprites.radius[item, 0] > 0] for field in sprites)
        measures = [
            np.sum,
            lambda own, radius=radius: radius[own].mean(),
            lambda own, x=x, y=y: np.hypot(x - 320, y - 240)[own].min(),
            lambda own, colour=colour: len(set(colour[own])),
            lambda own, shape=shape: shape[own][0],
        ]
        groups = [shape == kind for kind in np.random.default_rng(item).permutation(kinds)]
        wins.append([own.sum() == counts[0] for own in orders(groups, measures)])
        answers.append((counts[0], kinds[0], len(x)))
    assert_near_chance(wins, 1 / 3)
    counts, kinds, totals = map(list, zip(*answers, strict=True))
    for clues in (None, kinds):
        assert_near_chance(commonest(counts, clues), 1 / (most - least + 1))
    assert_near_chance(commonest(counts, totals), 2 / (most - least + 1))


def test_categories_limit_the_questions():
    env = make("counting/easy", categories=("cat", "fish"), num_generated=None)
    states = fresh(env, 1024)
    assert {decoded(row) for row in np.asarray(jax.vmap(env.caption)(states))} == {"cat", "fish"}
    state = one(states, 0)
    assert len(env.solve(state._replace(steps=np.int32(-20)))) == state.task.answer + 2
    with pytest.raises(ValueError, match="Unknown category 'cats'"):
        unsplit("counting/easy", categories=["cats"])


@functools.cache
def pointing_scenes(count=200):
    """Each scene's phrases, its things, and which of them touch in the picture."""
    (labels, sprites), scenes = facts(POINTING, 600), []
    order = np.arange(THINGS).reshape(2, -1).T.ravel()  # The sprite of each phrase.
    for item, owner in enumerate(owners(POINTING, count)):
        x, y, radius, shape, _, colour = (field[item, 0, order] for field in sprites)
        sizes, colours = np.where(radius > 46, "large", "small"), [[*COLOURS][[*PAINTS].index(c)] for c in colour]
        things = list(map(Thing, x, y, sizes, colours, [NAMES[kind] for kind in shape]))
        near = ndimage.maximum_filter(owner, 3)
        pairs = np.argsort(order)[np.stack([owner, near])[:, (owner >= 0) & (near != owner)]]
        partners = {things[a]: things[b] for pair in np.unique(pairs, axis=1).T for a, b in (pair, pair[::-1])}
        scenes.append(([decoded(phrase) for phrase in labels["phrases"][item]], things, partners))
    return scenes


def claims(phrase):
    """The words that must be true of the thing (0) and of what it touches (1)."""
    parts = re.split(" next to | touching | beside ", phrase)
    return [(whose, word) for whose, part in enumerate(parts) for word in part.removeprefix("the ").split()]


def fitting(claims, things, partners):
    return [x for x in things if all(word in (x, partners.get(x, ()))[whose][2:] for whose, word in claims)]


def test_each_phrase_is_true_of_its_thing_alone():
    """`fitting` knows only sizes, colours and nouns, so a phrase that named a place would fit nothing."""
    for phrases, things, partners in pointing_scenes():
        assert [fitting(claims(phrase), things, partners) for phrase in phrases] == [[thing] for thing in things]
    assert 0.4 < np.mean([claims(x)[-1][0] for phrases, *_ in pointing_scenes() for x in phrases]) < 0.6


def test_a_dot_on_the_centre_of_the_right_thing_wins():
    order, owner = np.arange(THINGS).reshape(2, -1).T.ravel(), owners(POINTING, 200)
    centres = np.array([ndimage.center_of_mass(each + 2 > 0, each + 1, order + 1) for each in owner])[..., ::-1]
    dots = np.concatenate([2 * centres + 1, facts(POINTING, 600)[0]["aim"][:200]], axis=1).astype(np.int32)
    dots = np.concatenate([dots, dots + np.random.default_rng(0).integers(-40, 40, dots.shape)], axis=1).clip(
        0, (639, 479)
    )
    meant = np.resize(np.arange(THINGS, dtype=np.int32), dots.shape[1])

    def wins(atlas, number):
        return jax.vmap(functools.partial(POINTING.wins, atlas, number))(
            meant, jax.numpy.array(dots)[number // 104_729]
        )

    won, shown = for_each(POINTING, 200, wins), owner[np.arange(200)[:, None], dots[..., 1] // 2, dots[..., 0] // 2]
    assert won[:, : 2 * THINGS].all() and 0.3 < won[:, 2 * THINGS :].mean() < 0.7
    assert (won == (shown == order[meant])).mean() > 0.98
    assert shares_in_sight(POINTING, 200).min() > 0.6


def test_skipping_any_word_at_least_halves_the_wins_in_pointing():
    """The player sees everything, and takes the first or last of those that fit, by size, place or company."""
    wins = collections.defaultdict(list)
    for phrases, things, partners in pointing_scenes():
        measures = [
            lambda x: x.size,
            lambda x: x.y,
            lambda x: np.hypot(x.x - 320, x.y - 240),
            lambda x, things=things: sum(len({*x[2:]} & {*other[2:]}) for other in things),
        ]
        for phrase, meant in zip(phrases, things, strict=True):
            for whose, word in (said := claims(phrase)):
                left = sorted(fitting(set(said) - {(whose, word)}, things, partners))
                picks = [pick(left, key=measure) for measure in measures for pick in (min, max)]
                wins[whose, word in COLOURS, word in NAMES].append([pick == meant for pick in picks])
    assert len(wins) == 5
    for each in wins.values():
        assert_near_chance(each, 1 / 2)


def test_pointing_needs_the_phrase_and_the_picture():
    assert_uniform(fresh(make("referring_dot_pointing/easy"), 1024).task.sentence, THINGS)
    fixed_dots = owners(POINTING, 200)[:, 4::8, 4::8] >= 0
    assert fixed_dots.mean(axis=0).max() / THINGS < 0.04


def changes(owner):
    """What a player sees between neighbouring frames of a clip: each is positive if it goes as the key says."""
    masks, landmark = np.split(owner == 8, 5), np.argwhere(owner[:112] == 4)
    places = np.array([np.argwhere(mask).mean(axis=0) @ [1j, 1] for mask in masks])
    offsets, steps = places - (landmark.mean(axis=0) @ [1j, 1] if len(landmark) else 0), np.diff(places)

    def turn(n):
        about = {"center": (places[n].real, places[n].imag), "translate": (steps[n].real, steps[n].imag)}
        frame = Image.fromarray(masks[n])
        return max(range(-50, 51, 10), key=lambda angle: (frame.rotate(-angle, **about) & masks[n + 1]).sum())

    return {
        ("to the right", "to the left"): lambda: steps.real,
        ("moves down", "moves up"): lambda: steps.imag,
        ("grows", "shrinks"): lambda: np.diff(np.sqrt(np.sum(masks, axis=(1, 2)))),
        ("turns clockwise", "turns anticlockwise"): lambda: np.array([turn(n) for n in range(4)]),
        ("away from", "toward"): lambda: np.diff(abs(offsets)),
        ("goes clockwise", "goes anticlockwise"): lambda: np.angle(offsets[1:] / offsets[:-1], deg=True),
    }


def test_clips_do_what_their_captions_say_and_run_both_ways():
    (labels, sprites), seen = facts(CLIPS, 600), []
    for item, owner in enumerate(owners(CLIPS, 600)):
        caption, measures = decoded(labels["caption"][item]), changes(owner)
        ((pair, sign),) = [(pair, sign) for pair in measures for sign in (1, -1) if pair[sign < 0] in caption]
        assert (sign * measures[pair]()).min() >= 3, caption
        nouns = [NAMES[kind] for kind in sprites.shape[item, 0, sprites.radius[item, 0] > 0]]
        named = [word for word in caption.split() if word in NAMES]
        assert named == nouns[::-1][: len(named)] and all(nouns.count(noun) == 1 for noun in named)
        assert caption.split()[1] == [*COLOURS][[*PAINTS].index(sprites.colour[item, 0, 8])]
        seen.append((pair, sign))
    pairs, signs = map(list, zip(*seen, strict=True))
    assert len(set(seen)) == 12
    assert_near_chance(commonest(signs, pairs), 1 / 2)


def test_a_clip_is_drawn_at_the_stored_positions_and_has_the_wanted_label():
    env = make("video_unshuffle/easy", resolution=128, video_label="red cat moves")
    stored = env.to_init_state(env.reset(jax.random.key(0)))
    assert "red cat moves" in stored["label"]
    forward, backward = (
        env.from_init_state(stored | {"frame_positions": positions, "shuffled_order": order})
        for positions, order in (([0, 9, 99, 239], [1, 2, 3, 4]), ([239, 99, 9, 0], [4, 3, 2, 1]))
    )
    assert_same(env.render(forward), env.render(backward))
    assert (
        difference(env.render(forward), env.render(env.from_init_state(stored | {"shuffled_order": [1, 2, 3, 4]})))
        > 0.1
    )
    with pytest.raises(ValueError, match=r"No caption .* contains 'sings'"):
        make("video_unshuffle/easy", video_label="sings")


def test_filters_that_named_an_earlier_releases_figures_still_open_its_episodes():
    with pytest.warns(UserWarning, match="earlier releases"):
        env = unsplit("video_unshuffle/easy", resolution=64, video_label="bar fills")
    stored = {"video_id": "clip-3", "label": "", "shuffled_order": [2, 1, 3, 4], "frame_positions": [9, 70, 150, 200]}
    assert env.to_init_state(env.from_init_state(stored))["video_id"] == "clip-3"
    with pytest.warns(UserWarning, match="earlier releases"):
        env = unsplit("counting/easy", resolution=96, categories=["white ring"])
    stored = {"file_name": "kinds-2-to-20-5c441ccc-1", "category_name": "white ring", "true_count": 4}
    state = env.from_init_state(stored)
    assert '"white ring"' in env.text.prompt(state) and len(env.solve(state)) == 4 + 2
