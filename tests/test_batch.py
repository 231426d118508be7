import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same, assert_uniform, keys, make, one, rows

import visgym_jax as vg
from visgym_jax import registry
from visgym_jax.evaluation.policies import random_actions
from visgym_jax.runtime.draws import Draws


def episodes_by_slot(batch, steps):
    state, _ = batch.reset(jax.random.key(5))
    seen = [[row] for row in rows(state.episodes.task)]
    for number in range(steps):
        state, step = batch.step(state, random_actions(batch, number + 1000 * batch.num_envs, state))
        for slot, row in enumerate(rows(state.episodes.task)):
            seen[slot] += [row] * bool(np.asarray(step.done)[slot])
    return seen


def test_an_episode_depends_only_on_key_slot_and_number():
    """With other batch sizes and other actions, and with most draws rejected."""
    env = make("maze_2d/easy", split="test")
    few, many = (episodes_by_slot(vg.Batch(env, size, pixels=False), 60) for size in (3, 100))
    for first, second in zip(few, many, strict=False):
        assert first[:4] == second[:4] and len(set(first[:4])) == 4


@pytest.mark.slow
@pytest.mark.parametrize(("split", "size"), [("train", 3), ("test", 100)])
def test_an_accelerator_finds_the_same_instances(split, size):
    """Its slots share the lanes of a round, and at a reset there are too few for all of them."""
    batches = (
        vg.Batch(make("maze_2d/easy", split=split, kernels=name), size, pixels=False) for name in ("auto", "jax")
    )
    on_cpu, elsewhere = (episodes_by_slot(batch, 40) for batch in batches)
    assert on_cpu == elsewhere and sum(map(len, on_cpu)) > 2 * size


@pytest.mark.parametrize(
    ("task_id", "options"),
    [
        ("maze_2d/easy", {"maze_width": 21, "maze_height": 21, "max_steps": 60}),
        ("matchstick_equation/hard", {"gen_retry_limit": 40}),
    ],
)
def test_searches_that_outlast_a_round_end_in_the_same_instances(task_id, options, monkeypatch):
    monkeypatch.setattr("visgym_jax.tasks.generators.equations._AT_ONCE", 1)
    batches = (vg.Batch(make(task_id, split="train", kernels=k, **options), 40, pixels=False) for k in ("auto", "jax"))
    assert_same(*(batch.reset(jax.random.key(0))[0] for batch in batches))


def test_a_subclass_that_generates_otherwise_is_obeyed_on_an_accelerator(monkeypatch):
    parts = make("maze_2d/easy").parts

    @dataclasses.dataclass(frozen=True)
    class Near(parts.task):
        def generate(self, key):
            return self.ease(super().generate(key), jnp.float32(0), key)

    monkeypatch.setitem(registry._PRESETS, "near/easy", (dataclasses.replace(parts, task=Near), {"maze_width": 5}))
    batch = vg.Batch(vg.make("near/easy", kernels="jax", split=None), 8, pixels=False)
    assert (jax.vmap(batch.env.distance)(batch.reset(jax.random.key(0))[0].episodes) == 1).all()


def test_masked_reset_restarts_only_the_chosen_slots():
    batch = vg.Batch(make("maze_2d/easy"), 40, auto_reset=False, pixels=False)
    key, mask = jax.random.key(0), np.arange(40) % 3 == 0
    state, step = batch.reset(key)
    assert step.observation is None
    state, _ = batch.step(state, batch.oracle(state))
    after, _ = batch.reset(key, state, mask)
    assert_same(one(after, ~mask), one(state, ~mask))
    assert not after.episodes.steps[mask].any()
    assert not set(rows(after.episodes.task.distances[mask])) & set(rows(state.episodes.task.distances))
    assert_same(batch.reset(key, state, np.zeros(40, bool))[0], state)


def test_rollout_continues_and_keeps_states():
    batch = vg.Batch(make("maze_2d/easy", resolution=32), 8)

    def policy(brightness, key, state, observation):
        return brightness + observation.sum(dtype=jnp.int32), batch.oracle(state)

    start, _ = batch.reset(jax.random.key(0))
    end, total, whole = vg.rollout(batch, policy, start, jax.random.key(1), 30, jnp.int32(0), keep_frames=True)
    middle, carry, _ = vg.rollout(batch, policy, start, jax.random.key(1), num_steps=15, carry=jnp.int32(0))
    again, carry, second = vg.rollout(batch, policy, middle, jax.random.key(2), num_steps=15, carry=carry)
    assert_same((again, carry, second.steps), (end, total, one(whole.steps, slice(15, None))))
    assert second.frames is None and second.steps.observation is None and whole.steps.reward.sum() >= 8
    assert_same(jax.vmap(batch.render)(whole.states), whole.frames)
    assert total == whole.frames.sum(dtype=jnp.int32)


def test_frames_that_are_kept_are_never_redrawn_and_the_rest_are_reused():
    batch = vg.Batch(make("maze_2d/easy"), 32)
    state, step = batch.reset(jax.random.key(0))
    kept, addresses = [], []
    ways = [
        lambda x: x,
        np.asarray,
        jax.device_put,
        lambda x: np.from_dlpack(x)[1:],
        lambda x: x.addressable_shards[0].data,
    ]
    for number in range(24):
        state, step = batch.step(state, batch.oracle(state))
        if number < len(ways):
            kept.append((alias := ways[number](step.observation), np.array(alias)))
        addresses.append(step.observation.unsafe_buffer_pointer())
    for alias, copy in kept:
        assert_same(alias, copy)
    assert len(set(addresses[8:])) <= 2
    assert_same(step.observation, jax.vmap(batch.env.render)(state.episodes))


def test_batch_works_as_an_argument_and_in_a_closure():
    batch = vg.Batch(make("jigsaw/easy"), 8)
    state, _ = batch.reset(jax.random.key(0))
    actions = batch.oracle(state)
    expected = batch.step(state, actions)
    assert_same(jax.jit(batch.step)(state, actions), expected)
    assert_same(jax.jit(lambda: batch.render(expected[0].episodes))(), expected[1].observation)
    as_argument = jax.jit(vg.Batch.step).lower(batch, state, actions)
    assert len(as_argument.as_text()) < sum(leaf.nbytes for leaf in jax.tree.leaves(batch)) / 2
    assert_same(as_argument.compile()(batch, state, actions), expected)


def test_wrong_shapes_are_named():
    batch = vg.Batch(make("maze_2d/easy"), 40, auto_reset=False, pixels=False)
    state, _ = batch.reset(jax.random.key(0))
    for call, message in [
        (lambda: vg.Batch(batch.env, 0), "num_envs must be"),
        (lambda: vg.Batch(batch.env, 2**31), "num_envs must be"),
        (lambda: vg.Batch(batch.env, 10**9).reset(jax.random.key(0)), r"needs [\d,.]+ GB"),
        (lambda: vg.MixedBatch([batch.env] * 2, [10**7] * 2).reset(jax.random.key(0)), "20,000,000 needs"),
        (lambda: batch.step(state, batch.env.action("stop")), "Expected 40 actions"),
        (lambda: batch.env.step(one(state.episodes, 0), batch.oracle(state)), r"a name of shape \(\) and"),
        (lambda: batch.reset(jax.random.key(0), state, np.ones(3, bool)), "has 40 slots"),
        (lambda: batch.env.reset(keys(2)), "Expected one key"),
        (lambda: batch.env.action("move"), r"takes 1 arguments \(direction\)"),
        (lambda: batch.env.action("mvoe", 1), "Did you mean 'move'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_draws_from_neighbouring_seeds_are_independent():
    def sample(seed):
        draws = Draws.from_key(jax.random.key(seed))
        digits = jnp.stack([draws.integers(4), draws.integers(4), draws.fork(0).integers(4), draws.fork(1).integers(4)])
        return (
            digits,
            draws.choice(np.arange(9) % 3 > 0),
            draws.permutation(5),
            draws.permutation(20)[:2],
            draws.normal(),
        )

    digits, chosen, short, long, normal = jax.jit(jax.vmap(sample))(np.arange(50_000))
    assert_uniform(digits, 256)
    assert_uniform(np.c_[digits[1:, :2], digits[:-1, :2]], 256)
    assert_uniform(chosen, 6)
    assert_uniform(short, 120)
    assert_uniform(long, 380)
    assert np.percentile(normal, [2.275, 50, 84.13]) == pytest.approx([-2, 0, 1], abs=0.05)


def test_legacy_and_typed_keys_give_one_instance():
    env = make("maze_2d/easy")
    assert_same(env.reset(jax.random.PRNGKey(7)), env.reset(jax.random.key(7)))


def test_every_word_of_a_longer_key_counts():
    seeds = [jax.random.wrap_key_data(words, impl="rbg") for words in np.eye(5, 4, dtype=np.uint32)]
    assert len({int(Draws.from_key(key).bits()) for key in seeds}) == 5


@pytest.mark.parametrize("word", [0, 2**32 - 1])
def test_the_extreme_words_give_finite_normal_draws(word, monkeypatch):
    monkeypatch.setattr(Draws, "bits", lambda self, shape: jnp.uint32(word))
    draws = Draws.from_key(jax.random.key(0))
    assert 0 < draws.uniform() < 1 and 5 < abs(draws.normal()) < 6
