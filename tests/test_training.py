import json
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ROOT, assert_same, keys, make, one, python, run
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from PIL import Image
from tensorboardX.proto.event_pb2 import Event
from test_full_disk import room_for

import visgym_jax as vg
from visgym_jax.training import loop
from visgym_jax.training.convolution import convolved
from visgym_jax.training.demonstrations import demonstrate, require_strategy
from visgym_jax.training.heads import likeliest, two_hot
from visgym_jax.training.policy import Policy
from visgym_jax.training.ppo import gae
from visgym_jax.training.settings import Hyperparameters, Training, training_of


@given(st.floats(0, 40, width=32))
def test_a_policy_that_has_fitted_an_amount_says_it_exactly(index):
    log_probs = jnp.log(two_hot(jnp.array([index, index]), 41) + 1e-12)
    assert likeliest(log_probs, jnp.array([True, False]))[0] == pytest.approx(index, abs=1e-3)


def test_the_convolutions_own_gradient_is_that_of_a_convolution():
    grid, kernel, slope = map(jax.random.normal, keys(3), [(2, 4, 5, 3), (3, 3, 3, 3), (2, 4, 5, 3)])

    def plain(grid, kernel):
        padded = jnp.pad(grid, ((0, 0), (1, 1), (1, 1), (0, 0)))
        return sum(padded[:, y : y + 4, x : x + 5] @ kernel[y, x] for y, x in np.ndindex(3, 3))

    found, expected = (jax.jit(lambda f=f: jax.vjp(f, grid, kernel)[1](slope))() for f in (convolved, plain))
    assert all(np.allclose(*pair, atol=1e-4) for pair in zip(found, expected, strict=True))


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
SIZES = {"num_envs": 64, "minibatches": 4, "width": 64, "channels": 8, "blocks": 0}
SMALL = [f"--set={name}={value}" for name, value in SIZES.items()]


@pytest.mark.slow
def test_a_killed_run_ends_bit_for_bit_the_same_as_the_pure_function(tmp_path):
    options, settings = {"maze_width": 7, "maze_height": 5, "resolution": 32}, SIZES | {"steps": 12_000, "shaping": 0.5}
    flags = [f"--option={name}={value}" for name, value in options.items()]
    flags += [*(f"--set={name}={value}" for name, value in settings.items()), "--set=reports=3", "--curriculum"]
    command = [*COMMAND, "maze_2d/easy", *flags, "--set=test_episodes=8", "--seed=3", "--out", tmp_path]
    process = subprocess.Popen(command)
    while len(list(tmp_path.glob("checkpoints/[0-9]*"))) < 2:  # The second is being written.
        assert process.poll() is None
        time.sleep(0.002)
    process.kill(), process.wait()
    subprocess.run(command, check=True)
    assert json.loads((tmp_path / "curve.json").read_text())["steps"] == [0, 4096, 8192, 12_288]

    script = f"""
        import jax, numpy as np, visgym_jax as vg
        train = vg.make_train("maze_2d/easy", {options}, curriculum=True, **{settings})
        params, _ = jax.jit(jax.vmap(train))(jax.vmap(jax.random.key)(np.arange(2, 4)))
        pairs = zip(*map(jax.tree.leaves, (params, vg.load_policy({str(tmp_path)!r}).params)), strict=True)
        print(np.all([[np.array_equal(seed, stored) for seed in seeds] for seeds, stored in pairs], axis=0))
    """
    assert python("-c", textwrap.dedent(script), cwd=tmp_path).strip() == "[False  True]"


@pytest.mark.slow
def test_seeds_are_trained_side_by_side_in_bfloat16_for_a_gpu():
    settings = {"steps": 64, "num_envs": 4, "precision": "bfloat16", "comparisons": 1, "imitation": 1}
    train = vg.make_train(["maze_2d/easy"], {"resolution": 32, "kernels": "jax"}, **settings)
    lowered = jax.jit(jax.vmap(train)).trace(keys(3)).lower(lowering_platforms=("cuda",))
    params, metrics = lowered.out_info
    assert {(leaf.shape[0], leaf.dtype.name) for leaf in jax.tree.leaves(params)} == {(3, "float32")}
    assert metrics["success"].shape == (3, 2, 1) and metrics["imitation_loss"].shape == (3, 2)
    assert "callback" not in (text := lowered.as_text()) and re.search(r"convolution.*bf16", text)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"seed": 1}, "jax.random.key"),
        ({"strategy": "default"}, "use imitation"),
        ({"widht": 8}, "'width'"),
        ({"options": {"split": "test"}}, "sets the option split itself"),
        ({"options": {"resolution": 40}, "comparisons": 1}, "multiple of 16"),
        ({"tasks": []}, "at least one task"),
    ],
)
def test_make_train_refuses_what_it_cannot_do(arguments, message):
    with pytest.raises(ValueError, match=message):
        vg.make_train(**{"tasks": "maze_2d/easy"} | arguments)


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


@pytest.mark.slow
def test_two_tasks_train_on_two_devices_and_the_policy_remembers_its_guess(trained):
    curve = json.loads((trained / "curve.json").read_text())
    assert curve["steps"] == [0, 8192] and curve["likeliest"]["counting/easy"] == [0, 1]
    names = {f"{kind}/counting/easy" for kind in ("train_success", "return", "test_success")}
    names |= {f"losses/{kind}" for kind in ("policy_loss", "value_loss", "imitation_loss", "entropy")}
    assert all(logged(trained)[name][-1] == 8192 for name in names)
    assert Image.open(trained / "policy.gif").n_frames > 1 and (trained / "curve.png").exists()


@pytest.mark.slow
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
    sharded = SimpleNamespace(updates=lambda *_: (None, {"void": [], "value_loss": np.nan}))
    with pytest.raises(ValueError, match="not finite by update 5"):
        loop._updates(training, sharded, None, None, 4, 5)


def test_an_accelerator_gets_more_slots_as_far_as_the_run_is_long(monkeypatch):
    def slots(steps, tasks=1, stored=None, **given):
        return training_of(["maze_2d/easy"] * tasks, {}, {"steps": steps, **given}, stored).hyperparameters.num_envs

    begun_on_cpu = training_of(["maze_2d/easy"], {}, {"steps": 10**9})
    assert begun_on_cpu.hyperparameters.num_envs == 128
    monkeypatch.setattr("visgym_jax.training.settings.default_device", lambda: SimpleNamespace(platform="gpu"))
    assert [slots(200_000), slots(10**7), slots(10**9), slots(10**9, tasks=4)] == [128, 1024, 4096, 1024]
    assert slots(10**9, num_envs=8) == 8 and slots(2 * 10**9, stored=begun_on_cpu) == 128


@pytest.mark.slow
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
    actions = policy.codec([env]).decode(samples.record.targets.swapaxes(0, 1))
    assert samples.record.is_taught.all() and (actions.name == np.array([0] * (len(probes) + 1) + [1])).all()
    assert np.allclose(abs(actions.args[:, : len(probes)]).max(axis=-1), probes, atol=1e-3)
    assert_same(samples.record.inputs.last_choices[1:], samples.record.choices[:-1])


@pytest.mark.slow
def test_four_devices_and_two_processes_play_the_episodes_of_one():
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = ["--processes=2", f"--coordinator=127.0.0.1:{free.getsockname()[1]}"]
    layouts = [[], ["--cpu-devices=4"], [*shared, "--process=0"], [*shared, "--process=1"]]
    script = [sys.executable, ROOT / "examples/many_devices.py"]
    processes = [subprocess.Popen([*script, *flags], stdout=subprocess.PIPE, text=True) for flags in layouts]
    found = [re.search(r"(\d) devices (won [1-9].*)", each.communicate(timeout=300)[0]) for each in processes]
    assert [match[1] for match in found] == ["1", "4", "2", "2"] and len({match[2] for match in found}) == 1
