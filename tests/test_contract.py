"""What every registered task must do. A task is tested here as soon as it is registered."""

import functools

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from every_task import (
    ARM,
    SHAPED,
    SLOTS,
    a_few_presets,
    a_few_tasks,
    assert_one_picture,
    each_task,
    follow_oracle,
    sampled,
    small_batch,
    some,
    stops,
    wander,
)
from helpers import (
    TASKS,
    assert_same,
    fresh,
    keys,
    make,
    one,
    play,
    rows,
    small_bank,
)
from jax.sharding import PartitionSpec

import visgym_jax as vg
from visgym_jax.checking import contract


def demands(task_id):
    return {"episodes": 1024, "win_rate": 0.99 if task_id.startswith(ARM) else 1}


def subject_of(task_id):
    return contract.Subject(make(task_id), functools.partial(make, task_id), **demands(task_id))


@each_task
def test_published_contract_holds(task_id, monkeypatch):
    """The next test draws a task's own frame with both bodies, since the GPU's takes long to do that on a CPU."""
    monkeypatch.setitem(contract.CHECKS, "frames", functools.partial(contract.check_frames_at, resolution=128))
    vg.check_task(task_id, split=None, **demands(task_id))


@a_few_presets
def test_both_bodies_draw_the_tasks_own_frame_alike(task_id):
    contract.check_frames_at(subject_of(task_id), None)


@pytest.mark.parametrize("task_id", sampled(f"{task}/easy" for task in TASKS))
def test_easy_preset_is_won_and_split(task_id):
    contract.check_oracle(subject := subject_of(task_id))
    if subject.env.bank is None:  # Small tasks repeat their episodes soonest.
        contract.check_splits(subject)


@a_few_presets
def test_oracle_recovers_where_steps_remain(task_id):
    env = make(task_id)
    states = wander(env, some(env), 1, 12)
    rewards, _, distances = follow_oracle(env, states._replace(steps=jnp.zeros_like(states.steps)))
    nearer = (np.diff(distances, axis=0) < 0)[distances[:-1] > 0]
    assert nearer.mean() > 0.7 if task_id.startswith(ARM) else nearer.all()
    needed = np.where(rewards.any(axis=0), rewards.argmax(axis=0) + 1, env.max_steps + 1)
    assert (needed <= env.max_steps).mean() > (0.7 if task_id == "fetch_pick_and_place/easy" else 0.95)

    enough = needed <= env.max_steps - 12
    assert enough.any() or task_id.startswith("maze")
    assert follow_oracle(env, states)[0].sum(axis=0)[enough].all()


@a_few_presets
def test_no_fresh_episode_is_won_by_stopping(task_id):
    env = make(task_id)
    states = fresh(env, 1024)
    _, step = jax.vmap(env.step)(states, stops(env, 1024))
    assert step.terminated.all() and not step.reward.any()
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(one(states, 0))) < 2048


@each_task
def test_distance_is_zero_exactly_when_a_stop_wins(task_id):
    env = make(task_id)
    state = one(some(env), 0)
    distances = []
    for move in env.solve(state, num_steps=4):
        distances.append(float(env.distance(state)))
        assert (distances[-1] == 0) == (env.step(state, env.action("stop"))[1].reward == 1)
        state, _ = env.step(state, env.action(*move))
    assert distances[0] > 0 == distances[-1]


@a_few_tasks
def test_every_strategy_wins_from_any_state_at_any_padding(task_id):
    env, roomy = make(task_id), make(task_id, max_steps=200)
    if task_id.startswith("counting"):  # Its states have a place for a dot in each step, so the two cannot share them.
        env = roomy
    states = wander(env, some(env), 2, 12)
    for index, num_steps in enumerate([None, 0, 1, 3, 8, 25, 40]):
        for strategy in env.solver.strategies or [None]:
            state = one(states, index)
            plan = env.solve(state, strategy=strategy, num_steps=num_steps, seed=index)
            assert plan == env.solve(state, strategy=strategy, num_steps=num_steps, seed=index)
            assert plan.index(("stop",)) == len(plan) - 1
            solved, _ = play(roomy, state, plan[:-1]) if plan[:-1] else (state, None)
            assert play(roomy, solved, plan[-1:])[1].reward == 1
            assert play(roomy, solved, env.solve(solved, strategy=strategy, num_steps=num_steps))[1].reward == 1


@a_few_tasks
def test_unpadded_demonstration_wins_whenever_the_oracle_would(task_id):
    env = make(task_id)
    state = one(some(env), 0)
    needed = int(follow_oracle(env, some(env))[0][:, 0].argmax()) + 1
    late = state._replace(steps=np.int32(env.max_steps - needed))
    for strategy in env.solver.strategies or [None]:
        assert play(env, late, env.solve(late, strategy=strategy))[1].reward == 1


@a_few_tasks
def test_goal_picture_is_the_picture_once_solved(task_id):
    env = make(task_id, resolution=128)
    start = state = one(some(make(task_id)), 0)
    for _ in range(env.max_steps):
        state, _ = env.step(state, env.oracle(state))
    assert env.distance(state) == 0
    goal = start._replace(task=env.solver.goal(jax.tree.map(jnp.asarray, start.task)))
    assert env.distance(goal) == 0
    assert_one_picture(task_id, env.render_goal(start), env.render(goal))
    if not task_id.startswith(("colorization", "matchstick_rotation", ARM)):  # There the oracle stops at the tolerance.
        assert_one_picture(task_id, env.render_goal(start), env.render(state))
    shows_nothing = task_id.startswith("counting")  # Its guess is never drawn.
    assert (env.render_goal(start) != env.render(start)).any() != shows_nothing


@a_few_tasks
def test_auto_reset_starts_fresh_instances(task_id):
    batch = small_batch(task_id)
    state, _ = batch.reset(jax.random.key(0))
    seen = []
    for _ in range(50):
        seen.append(rows(state.episodes))
        state, step = batch.step(state, stops(batch.env))
        assert step.terminated.all() and not state.episodes.done.any() and not state.episodes.steps.any()
    # Where an item is the whole instance, there are only the 24 of the small bank.
    in_slot, at_once = (16, 7) if task_id.startswith(("counting", "referring")) else (40, SLOTS - 3)
    assert all(len(set(slot)) >= in_slot for slot in zip(*seen, strict=True))
    assert all(len(set(moment)) >= at_once for moment in seen)


@a_few_tasks
def test_final_state_and_frames_are_never_stale(task_id):
    auto, plain = small_batch(task_id), small_batch(task_id, auto_reset=False)
    state, _ = auto.reset(jax.random.key(1))
    twin = state
    for number in range(auto.env.max_steps):
        actions = auto.sample_actions(jax.random.key(number), state)
        assert (actions.name != len(auto.env.actions) - 1).all()
        (state, step), (twin, twin_step) = auto.step(state, actions), plain.step(twin, actions)
        assert np.isin(step.outcome, [vg.Outcome.OK, vg.Outcome.ILLEGAL]).all()
        assert_same(step.final_state, twin.episodes)
        assert_one_picture(task_id, step.observation[3], auto.env.render(one(state.episodes, 3)))
    assert step.truncated.all() and not step.terminated.any()
    assert_same(auto.render(step.final_state), twin_step.observation)

    after, step = plain.step(twin, plain.oracle(twin))
    assert_same(after, twin)
    assert (step.outcome == vg.Outcome.FINISHED).all() and step.truncated.all() and not step.reward.any()


@a_few_tasks
def test_end_flags_through_every_surface(task_id):
    batch = small_batch(task_id)
    env, gym = batch.env, gymnasium.make(task_id, resolution=128, split=None, **small_bank(task_id))
    waste, stop, cap = "('wait', 0)", "('stop', 'stop')", env.max_steps
    for texts, flags in [
        ([waste], (False, False)),
        ([waste, stop], (True, False)),
        ([waste] * cap, (False, True)),
        ([waste] * (cap - 1) + [stop], (True, False)),
    ]:
        state, (batch_state, _) = env.reset(jax.random.key(0)), batch.reset(jax.random.key(0))
        gym.reset(seed=0)
        assert_same(gym.state, state)
        for text in texts:
            action = env.text.parse(text)
            state, step = env.step(state, action)
            batch_state, batch_step = batch.step(batch_state, jax.tree.map(lambda x: np.stack([x] * SLOTS), action))
            _, _, *gym_flags, _ = gym.step(text)
        assert (step.terminated, step.truncated) == (batch_step.terminated[0], batch_step.truncated[0]) == flags
        assert tuple(gym_flags) == flags


@a_few_tasks
@pytest.mark.parametrize("x64", [False, True])
def test_reset_and_step_agree_on_types(task_id, x64):
    batch = small_batch(task_id)
    env = batch.env

    def types(function, *args):
        return jax.tree.map(lambda x: (x.shape, x.dtype, x.weak_type), jax.eval_shape(function, *args))

    plain = types(vg.Batch.reset, batch, jax.random.key(0))
    with jax.enable_x64(x64):
        key = jax.random.key(0)
        state, _ = jax.eval_shape(vg.Batch.reset, batch, key)
        actions = jax.eval_shape(vg.Batch.oracle, batch, state)
        assert types(vg.Batch.reset, batch, key) == types(vg.Batch.step, batch, state, actions) == plain
        assert types(vg.Batch.oracle, batch, state) == types(vg.Batch.sample_actions, batch, key, state)
        single = jax.eval_shape(vg.Env.reset, env, key)
        assert types(vg.Env.reset, env, key) == types(lambda s: env.step(s, env.oracle(s))[0], single)
        assert types(env.distance, single) == ((), np.float32, False)
        assert not any(leaf.weak_type for leaf in jax.tree.leaves(single))


@a_few_tasks
def test_nothing_compiles_after_the_first_step(task_id, caplog):
    batch = small_batch(task_id)
    all_keys = list(keys(11))
    state, _ = batch.reset(all_keys[0])
    state, _ = batch.step(state, batch.sample_actions(all_keys[0], state))
    with jax.log_compiles():
        for key in all_keys[1:]:
            state, _ = batch.step(state, batch.sample_actions(key, state))
        assert not caplog.records
        jax.jit(lambda x: x + 1)(0)
        assert caplog.records


@each_task
def test_both_bodies_generate_and_solve_alike(task_id):
    env, forced = make(task_id), make(task_id, kernels="jax")
    states = fresh(env, 1024)
    assert_same(one(states, slice(96)), jax.vmap(forced.reset)(keys(1024)[:96]))
    assert_same(env.oracle(one(states, 0)), forced.oracle(one(states, 0)))


@a_few_tasks
def test_smallest_picture_shows_every_change(task_id):
    least = make(task_id).renderer.min_resolution
    with pytest.raises(ValueError, match=f"needs {least} or more"):
        vg.make(task_id, resolution=least - 1)
    env, small = make(task_id), make(task_id, resolution=least)
    before = wander(env, some(env), 4, 12)
    after = wander(env, before, 5, 1)
    if task_id.startswith("matchstick_equation"):  # Random moves are almost all illegal.
        after, _ = jax.vmap(env.step)(before, jax.vmap(env.oracle)(before))
    changed = np.array(rows(before.task)) != np.array(rows(after.task))
    redrawn = (jax.vmap(small.render)(before) != jax.vmap(small.render)(after)).any(axis=(1, 2, 3))
    if task_id.startswith("counting"):  # Its guess is never drawn.
        changed = np.array(rows(before.task.dots)) != np.array(rows(after.task.dots))
    if task_id.startswith("colorization"):  # Grey has no hue.
        changed &= np.asarray(before.task.saturation + after.task.saturation) > 0
    assert changed.sum() >= 10 and not (redrawn & ~changed).any()
    # Real-valued moves can be smaller than a pixel, and two corridors can look the same.
    assert redrawn[changed].mean() >= (0.97 if task_id.startswith((*SHAPED, "maze_3d")) else 1)


@pytest.mark.slow
@pytest.mark.parametrize("task_id", [f"{task}/hard" for task in TASKS if small_bank(f"{task}/hard")])
def test_splits_show_different_items(task_id):
    """One item gives many episodes, so each is shown in one and the same instance."""
    first = jax.tree.map(lambda leaf: leaf.repeat(128, 0), one(some(make(task_id)), slice(1)))

    def shown(split):
        env = make(task_id, resolution=128, split=split)
        states = one(some(env), slice(128))
        item = env.task.item(states.task)
        return set(rows(small_batch(task_id).render(jax.tree.map(lambda x, y: x if x is item else y, states, first))))

    train, test, either = map(shown, ("train", "test", None))
    assert not train & test and train & either and test & either


def alternating_policy(batch):
    def policy(carry, key, state, observation):
        random, wise = batch.sample_actions(key, state), batch.oracle(state)
        return carry, vg.Action(
            jnp.where(state.slots % 2, random.name, wise.name),
            jnp.where(state.slots[:, None] % 2, random.args, wise.args),
        )

    return policy


@pytest.mark.slow
@a_few_tasks
def test_shard_map_and_key_checks_pass(task_id):
    batch = small_batch(task_id)
    state, _ = batch.reset(jax.random.key(0))
    mesh = jax.make_mesh((2,), ("slots",), (jax.sharding.AxisType.Auto,))
    whole, split = PartitionSpec(), PartitionSpec("slots")

    def run(batch, state, key):
        state, _, trajectory = vg.rollout(batch, alternating_policy(batch), state, key, 24)
        return state, trajectory.steps.reward.sum(axis=0), batch.render(state.episodes)

    with jax.debug_key_reuse(True):
        expected = jax.jit(run)(batch, state, jax.random.key(1))
    sharded = jax.shard_map(run, mesh=mesh, in_specs=(whole, split, whole), out_specs=split, check_vma=True)
    *results, frames = jax.jit(sharded)(batch, state, jax.random.key(1))
    assert_same(tuple(results), expected[:2])
    assert_one_picture(task_id, frames, expected[2])
    assert expected[1].sum() >= 4

    def single(env, keys):  # The JAX bodies, which need only be lowered.
        states = jax.vmap(env.reset)(keys)
        return jax.vmap(lambda state: (env.distance(state), env.render_goal(state)))(states)

    sharded = jax.shard_map(single, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=True)
    assert jax.jit(sharded).lower(make(task_id, kernels="jax"), keys(4)).out_info[0].shape == (4,)
