import json
import re
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from every_task import each_task
from helpers import ROOT, TASK_IDS, assert_same, fresh, make, one, run
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from PIL import Image
from tensorboardX.proto.event_pb2 import Event
from test_full_disk import room_for

import visgym_jax as vg
from visgym_jax.checkpoints import latest_arrays
from visgym_jax.registry import describe
from visgym_jax.training import loop
from visgym_jax.training.demonstrations import demonstrate, require_strategy
from visgym_jax.training.experience import shaped_rewards
from visgym_jax.training.heads import Head, head_size, two_hot
from visgym_jax.training.policy import Policy
from visgym_jax.training.ppo import Learner, gae
from visgym_jax.training.settings import Hyperparameters, Training

PRESETS = tuple(describe(task_id).actions for task_id in TASK_IDS)
HEAD = Head(PRESETS, *head_size(PRESETS))


def test_all_presets_fit_the_head_that_any_one_is_trained_with():
    assert {head_size((actions,)) for actions in PRESETS} == {(HEAD.places, HEAD.bins)}


@jax.jit
def sampled(key, group):
    """A choice from random logits, a place at a time, and the action that it stands for."""
    choice, logits = jnp.zeros(1 + HEAD.places), jax.random.normal(key, (1 + HEAD.places, HEAD.bins))
    for place in range(1 + HEAD.places):
        choice = choice.at[place].set(HEAD.log_probs(logits, group, choice)[place].argmax())
    return choice, HEAD.decode(group, choice), HEAD.encode(group, HEAD.decode(group, choice))


@given(st.integers(0, 2**31 - 1), st.integers(0, len(PRESETS) - 1))
def test_every_choice_is_a_well_formed_action_that_comes_back(seed, group):
    choice, action, (back, is_known) = sampled(jax.random.key(seed), group)
    spec = PRESETS[group][int(action.name)]
    assert all(
        arg.low <= x <= arg.high and x == arg.kind(x) for arg, x in zip(spec.args, action.args.tolist(), strict=False)
    )
    assert is_known and not spec.permutation and np.allclose(back, choice, atol=0.3)  # Whole amounts are rounded.


@each_task
def test_the_head_can_say_what_the_oracle_does(task_id):
    env, group = make(task_id), TASK_IDS.index(task_id)
    wanted = jax.vmap(env.oracle)(fresh(env, 1024))

    @jax.jit
    @jax.vmap
    def learnt(action):
        """The likeliest action of a policy that has fitted its target exactly."""
        target, _ = HEAD.encode(group, action)
        log_probs = HEAD.log_probs(jnp.log(two_hot(target, HEAD.bins) + 1e-12), group, target)
        return HEAD.decode(group, HEAD.likeliest(log_probs, group, target))

    said, places = learnt(wanted), min(HEAD.places, env.actions.width)
    assert_same(said.name, wanted.name)
    assert np.allclose(said.args[:, :places], wanted.args[:, :places], rtol=1e-3, atol=1e-3)


def test_gae_is_the_discounted_sum_of_each_episodes_errors():
    rng = np.random.default_rng(0)
    (rewards, values), done, last = rng.normal(size=(2, 6, 5)), rng.random((6, 5)) < 0.3, rng.normal(size=5)
    errors = rewards + 0.9 * ~done * np.vstack([values[1:], last]) - values
    expected = np.zeros((6, 5))
    for start, slot in np.ndindex(6, 5):
        end = next((step for step in range(start, 6) if done[step, slot]), 5)
        expected[start, slot] = sum(
            (0.9 * 0.7) ** (step - start) * errors[step, slot] for step in range(start, end + 1)
        )
    assert np.allclose(gae(*map(jnp.asarray, (rewards, values, done, last)), 0.9, 0.7), expected, atol=1e-5)


def test_mixed_batch_steps_each_group_as_its_own_batch_would():
    envs = [make(task_id, resolution=128) for task_id in ("maze_2d/easy", "matchstick_rotation/easy")]
    mixed = vg.MixedBatch(envs, [5, 3])
    state, step = mixed.reset(jax.random.key(0))
    assert state.tasks.tolist() == [0] * 5 + [1] * 3 and step.observation.shape == (8, 128, 128, 3)
    actions = mixed.sample_actions(jax.random.key(1), state)
    after, step = mixed.step(state, actions)
    for number, (env, part) in enumerate(zip(envs, [slice(5), slice(5, 8)], strict=True)):
        own = vg.Action(actions.name[part], actions.args[part, : env.actions.width])
        expected, told = vg.Batch(env, len(own.name)).step(state.groups[number], own)
        assert_same((after.groups[number], step.final_state[number]), (expected, told.final_state))
        assert_same(one(step._replace(final_state=None), part), told._replace(final_state=None))

    _, _, seen = vg.rollout(mixed, lambda _, key, state, frames: (_, mixed.oracle(state)), state, jax.random.key(2), 20)
    assert (seen.steps.reward.sum(axis=0) >= 1).all()
    with pytest.raises(ValueError, match="one resolution"):
        vg.MixedBatch([envs[0], make("maze_2d/hard")], [1, 1]).render([one(state.episodes[0], slice(1))] * 2)


COMMAND = [sys.executable, "-c", "from visgym_jax.cli import app; app()", "train"]
SMALL = [
    text
    for pair in ("num_envs=64", "minibatches=4", "width=64", "channels=8", "blocks=0", "reports=3")
    for text in ("--set", pair)
]


def test_the_curriculum_learns_from_the_sparse_reward_and_a_killed_run_ends_bit_for_bit_the_same(tmp_path):
    flags = ["maze_2d/easy", "--option=maze_width=7", "--option=maze_height=5", "--option=resolution=32", *SMALL]
    flags += ["--steps", "60000", "--curriculum", "--out"]
    subprocess.run([*COMMAND, *flags, tmp_path / "whole"], check=True)
    process = subprocess.Popen([*COMMAND, *flags, tmp_path / "killed"])
    while len(list(tmp_path.glob("killed/checkpoints/[0-9]*"))) < 2:  # The second is being written.
        assert process.poll() is None
        time.sleep(0.002)
    process.kill(), process.wait()
    subprocess.run([*COMMAND, *flags, tmp_path / "killed"], check=True)

    whole, killed = (json.loads((tmp_path / name / "curve.json").read_text()) for name in ("whole", "killed"))
    assert_same(*(latest_arrays(tmp_path / name / "checkpoints") for name in ("whole", "killed")))
    assert whole | {"seconds": None} == killed | {"seconds": None}

    # Another processor rounds differently, which changes a run as much as another seed does. So the bounds on success
    # are about half of the least that several seeds reach. Plain PPO wins almost nothing before the first report.
    difficulty, success = (whole["training"][f"{name}/maze_2d/easy"] for name in ("difficulty", "train_success"))
    assert difficulty[1] < 0.3 and success[1] > 0.4
    assert difficulty[-1] > 0.7 and success[-1] > 0.35
    assert whole["sampled"]["maze_2d/easy"][0] < 0.05 and whole["sampled"]["maze_2d/easy"][-1] > 0.2


TASKS = ["counting/easy", "matchstick_rotation/easy", "--option=num_generated=24", "--option=resolution=96"]
COUNTS_OF_THREE = ["--option=min_count=3", "--option=max_count=3"]
FLAGS = [
    *TASKS,
    *COUNTS_OF_THREE,
    *SMALL,
    "--set=reports=1",
    "--set=test_episodes=8",
    "--set=patch=32",
    "--set=num_envs=16",
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert run("train", *FLAGS, "--steps", 8192, "--imitation", 10, "--out", folder).exit_code == 0
    return folder


def logged(folder):
    """The steps of each scalar. A record is its length, a checksum, an event and another checksum."""
    steps = {}
    for path in sorted((folder / "tensorboard").iterdir()):
        data = path.read_bytes()
        while data:
            end = 12 + int.from_bytes(data[:8], "little")
            event, data = Event.FromString(data[12:end]), data[end + 4 :]
            for value in event.summary.value:
                steps.setdefault(value.tag, []).append(event.step)
    return steps


def test_two_tasks_train_on_two_devices_and_the_policy_remembers_its_guess(trained):
    curve = json.loads((trained / "curve.json").read_text())
    assert curve["steps"] == [0, 8192] and curve["likeliest"]["counting/easy"] == [0, 1]
    names = {f"{kind}/counting/easy" for kind in ("train_success", "return", "test_success")}
    names |= {f"losses/{kind}" for kind in ("policy_loss", "value_loss", "imitation_loss", "entropy")}
    assert all(logged(trained)[name][-1] == 8192 for name in names)
    assert Image.open(trained / "policy.gif").n_frames > 1 and (trained / "curve.png").exists()


def test_a_finished_run_is_extended_and_any_other_change_is_refused(trained, tmp_path):
    flags = ["train", *FLAGS, "--steps=8192", "--out", shutil.copytree(trained, tmp_path / "run")]
    assert "imitation was 10" in run(*flags).stderr
    flags += ["--imitation=10"]
    for more, message in [
        ("--seed=1", "seed was 0"),
        ("--steps=4096", "steps was 8192"),
        ("--set=patch=7", "multiple"),
        ("--set=widht=1", "'width'"),
        ("--strategy=unit", "Did you mean 'unit_first'"),
        (f"--set=num_envs={2**28}", "Take fewer episodes"),
    ]:
        assert message in run(*flags, more).stderr
    with room_for(10):
        assert f"Cannot write to {tmp_path / 'run'}: " in run(*flags, "--steps", 9216).stderr
    assert run(*flags, "--steps", 9216).exit_code == 0
    assert json.loads((tmp_path / "run/curve.json").read_text())["steps"] == [0, 8192, 9216]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--strategy=default --set=plan_steps=25", "would teach nothing"),
        ("--set=width=65536 --set=memory=65536", "Lower width, memory"),
        ("--set=channels=4096 --set=patch=1 --set=minibatches=1 --set=blocks=0", "raise patch or minibatches"),
        ("--steps=1000000000000", "Lower steps or epochs"),
        ("--curriculum --strategy=default", "no success for a curriculum"),
        ("--curriculum --imitation=1 --set=guidance=1 --set=final_guidance=1", "no success for a curriculum"),
    ],
)
def test_a_run_that_could_learn_nothing_is_refused_before_it_writes(flags, message, tmp_path):
    assert message in run("train", "maze_2d/easy", "--steps=8", *flags.split(), "--out", tmp_path / "run").stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", [x.name for x in structs.fields(Hyperparameters) if x.name != "strategy"])
def test_an_absurd_setting_is_refused_by_name(name, tmp_path):
    for value in ("-1", "1e13", str(10**400), "1e999", "nan", "[1]"):
        result = run("train", "maze_2d/easy", f"--set={name}={value}", "--out", tmp_path / "run")
        assert result.exit_code == 2 and name in result.stderr, value


def test_a_loss_that_is_not_finite_ends_the_run():
    training = Training(tasks=["maze_2d/easy"], options={}, hyperparameters=Hyperparameters())
    learner = Learner(*[SimpleNamespace(groups=[])] * len(Learner._fields))
    ppo = SimpleNamespace(
        collect=lambda *_: (learner, None, {"void": []}), learn=lambda *_: (None, None, {"value_loss": np.nan})
    )
    with pytest.raises(ValueError, match="not finite in update 5"):
        loop._update(training, ppo, SimpleNamespace(num_envs=128), learner, 4)


def test_a_loaded_policy_plays_a_harder_preset_in_rollouts_and_evaluations(trained, tmp_path):
    policy, options = vg.load_policy(trained), {"min_count": 3, "max_count": 3, "resolution": 96}
    batch = vg.Batch(make("counting/hard", **options), 4, pixels=False)
    state, _ = batch.reset(jax.random.key(0))
    state, carry, first = vg.rollout(batch, policy, state, jax.random.key(1), 1)
    *_, second = vg.rollout(batch, policy, state, jax.random.key(2), 1, carry)
    assert (first.actions.args[..., 0] == 3).all() and second.steps.reward.all()

    flags = ["counting/hard", *COUNTS_OF_THREE, "--option=num_generated=24", "--player", trained]
    assert (
        "40 of 40 episodes won" in run("rollout", *flags, "--num-envs", 4, "--num-steps", 20, "--out", tmp_path).stdout
    )
    assert "Won 2 of 2" in run("eval", *flags, "--episodes", 2, "--out", tmp_path / "eval").stdout
    assert run("report", tmp_path / "eval").exit_code == 0
    (row,) = json.loads((tmp_path / "eval/summary.json").read_text())["rows"]
    assert (row["player"], row["success"]) == (trained.name, 1)

    for command, message in [
        (["maze_2d/easy", "--player", trained], "cannot play maze_2d/easy"),
        ([*flags, "--option=resolution=128"], "Pass resolution=96"),
        (["maze_2d/easy", "--player", tmp_path], "has no train.json"),
        (["maze_2d/easy", "--player", "orakel"], "A player is oracle"),
    ]:
        for name in ("eval", "rollout"):
            assert message in run(name, *command, "--out", tmp_path / "refused").stderr


@pytest.mark.parametrize("num_steps, probes", [(None, [4, 3, 2, 1]), (3, [2, 1])])
def test_demonstrations_follow_their_strategy(num_steps, probes):
    env = make("matchstick_rotation/easy", resolution=80)
    batch = vg.MixedBatch([env], [4])
    require_strategy([env], "unit_first", num_steps)
    policy = Policy.of(Training(tasks=[env.id], options={"resolution": 80}, hyperparameters=Hyperparameters()))
    samples = demonstrate(batch, policy, jax.random.key(0), "unit_first", num_steps)
    actions = jax.vmap(jax.vmap(policy.head([env]).decode))(samples.inputs.groups, samples.record.targets)
    assert samples.record.is_taught.all() and (actions.name == np.array([0] * (len(probes) + 1) + [1])).all()
    assert np.allclose(abs(actions.args[:, : len(probes)]).max(axis=-1), probes, atol=1e-3)
    assert_same(samples.inputs.last_choices[:, 1:], samples.record.choices[:, :-1])


def test_four_devices_and_two_processes_play_the_episodes_of_one():
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = ["--processes=2", f"--coordinator=127.0.0.1:{free.getsockname()[1]}"]
    layouts = [[], ["--cpu-devices=4"], [*shared, "--process=0"], [*shared, "--process=1"]]
    script = [sys.executable, ROOT / "examples/many_devices.py"]
    processes = [subprocess.Popen([*script, *flags], stdout=subprocess.PIPE, text=True) for flags in layouts]
    found = [re.search(r"(\d) devices (won [1-9].*)", each.communicate(timeout=300)[0]) for each in processes]
    assert [match[1] for match in found] == ["1", "4", "2", "2"] and len({match[2] for match in found}) == 1


def test_training_pays_each_episode_the_shaped_rewards_of_a_chat():
    batch = vg.MixedBatch([make("maze_2d/easy", max_steps=16)], [6], pixels=False)
    state, _ = batch.reset(jax.random.key(0))

    def random_policy(carry, key, state, _):
        return carry, batch.sample_actions(key, state)

    first, paid, parts = jnp.zeros(6), [], []
    for seed in range(2):  # Episodes go on from one rollout into the next.
        state, _, trajectory = vg.rollout(batch, random_policy, state, jax.random.key(seed), 12)
        rewards, first = shaped_rewards(batch, trajectory, 0.5, first)
        paid.append(rewards), parts.append((trajectory.states[0], trajectory.actions))
    states, actions = jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
    env, chat = batch.envs[0], vg.TextBatch(batch.envs[0], shaping=0.5)
    for slot, rewards in enumerate(np.concatenate(paid).T):
        for step, reward in enumerate(rewards):
            if states.steps[step, slot] == 0:
                chat.reset(init_states=[env.to_init_state(one(states, (step, slot)))])
            turn = chat.step({0: env.text.format(one(actions, (step, slot)))})[0]
            assert reward == pytest.approx(turn.shaped_reward, abs=1e-6)
    assert np.min(paid) < 0 < np.max(paid)
