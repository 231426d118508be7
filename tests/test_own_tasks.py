"""A user's own task: the published contract finds each kind of mistake, and a photo task works in every command."""

import dataclasses
import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, fresh, one, photo_folder, run
from PIL import Image
from samples import TINY

import visgym_jax as vg
from visgym_jax import registry
from visgym_jax.checking import contract

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def examples():
    """The two examples' modules. Their tasks are registered for this file's tests alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_PRESETS", {})
        patch.syspath_prepend(ROOT / "examples")
        import own_task
        import photo_task

        yield own_task, photo_task


def flawed(module, part, **members):
    """Registers the module's task again, with these members of one of its four classes replaced."""
    classes = [value for value in vars(module).values() if isinstance(value, type) and dataclasses.is_dataclass(value)]
    classes = [type(own.__name__, (own,), members) if issubclass(own, part) else own for own in classes]
    vg.register(name := f"flawed-{next(NUMBERS)}", *classes)
    return f"{name}/easy"


def pour(amount):
    return lambda self, state, moves_left: self.task.actions.build("pour", amount)


def levels(self, water, mark):
    return type(self).__mro__[1].load(self, {"water": water, "mark": mark})


def frame(shape, dtype=jnp.uint8):
    return lambda self, state: jnp.full(shape, state.water, dtype)


MISTAKES = [
    ("types", "changes the shapes", vg.Task, {"apply": lambda self, s, a: (s._replace(water=s.water[None]), 0)}),
    ("types", "fractions would be lost", vg.Task, {"apply": lambda self, s, a: (s._replace(water=s.water / 2), 0)}),
    ("resets", "the same instance", vg.Task, {"generate": lambda self, key: levels(self, *jnp.arange(2))}),
    (
        "resets",
        "nothing but its key",
        vg.Task,
        {"generate": lambda self, key: levels(self, jax.random.randint(key, (), 0, 8), jnp.int32(next(NUMBERS) % 8))},
    ),
    ("oracle", "INVALID_ARGUMENTS", vg.Solver, {"oracle": pour(3)}),
    ("oracle", "wins only", vg.Solver, {"oracle": pour(0)}),
    ("oracle", "above 0", vg.Solver, {"distance": lambda self, s: s.mark - s.water}),
    ("oracle", "not that count", vg.Solver, {"distance": lambda self, s: abs(s.mark - s.water)}),
    ("random play", "never wins", vg.Task, {"solved": lambda self, s: s.water < -99}),
    ("random play", "the reason 1", vg.Task, {"reasons": ()}),
    ("goal", "not solved", vg.Solver, {"goal": lambda self, s: s}),
    ("frames", "gives float32", vg.Renderer, {"draw": frame((64, 64, 3), jnp.float32)}),
    ("frames", "resolution=128 declares", vg.Renderer, {"frame_shape": (64, 64, 3)}),
    ("frames", "the same frame", vg.Renderer, {"draw": lambda self, s: jnp.zeros(self.frame_shape, jnp.uint8)}),
    ("stored instances", "another picture", vg.Task, {"load": lambda self, x: levels(self, x["mark"], x["water"])}),
    ("stored instances", "not JSON serializable", vg.Task, {"dump": lambda self, s: s._asdict()}),
    ("words", "no entry for pour", vg.Narrator, {"usage": lambda self: {}}),
    ("words", "not well-formed", vg.Narrator, {"usage": lambda self: {"pour": vg.Usage("Pour.", [9])}}),
    ("demonstrations", "does not win", vg.Solver, {"plan": lambda self, s, request: []}),
    ("demonstrations", "is refused", vg.Solver, {"plan": lambda self, s, request: [("pour", 5)]}),
]


@pytest.mark.parametrize("check, words, part, members", MISTAKES, ids=[mistake[1] for mistake in MISTAKES])
def test_contract_names_the_mistake(examples, monkeypatch, check, words, part, members):
    monkeypatch.setattr(contract, "CHECKS", {check: contract.CHECKS[check]})
    with pytest.raises(vg.ContractError, match=f"- {check}: .*{words}"):
        vg.check_task(flawed(examples[0], part, **members), episodes=32)


def test_contract_checks_the_distance_of_a_task_that_takes_one_move(examples, monkeypatch):
    monkeypatch.setattr(contract, "CHECKS", {"oracle": contract.CHECKS["oracle"]})
    task_id = flawed(examples[0], vg.Solver, distance=lambda self, s: 0 * s.water, distance_counts_moves=False)
    with pytest.raises(vg.ContractError, match="above 0"):
        vg.check_task(task_id, episodes=32, height=3)


def test_an_unknown_framing_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'crop'"):
        vg.PhotoFit(framing="cropped")


def test_contract_lists_every_failed_check_and_no_other(examples):
    with pytest.raises(vg.ContractError) as raised:
        vg.check_task(flawed(examples[0], vg.Solver, goal=lambda self, s: s, plan=lambda *_: 1 / 0))
    goal, plan = str(raised.value).splitlines()[1:]
    assert goal.startswith("- goal: ") and plan.startswith("- demonstrations: ZeroDivisionError")


@pytest.mark.parametrize("given", [{"episodes": 1}, {"win_rate": 0}, {"heigth": 3}])
def test_wrong_arguments_are_not_blamed_on_the_task(examples, given):
    with pytest.raises(ValueError, match=next(iter(given))):
        vg.check_task("pouring/easy", **given)


@pytest.mark.parametrize("view", [None, (64, 64, 3), (0, 64)])
def test_renderer_of_a_photo_task_must_say_how_it_wants_its_photos(examples, view):
    with pytest.raises(ValueError, match="bank_view"):
        vg.make(flawed(examples[1], vg.Renderer, bank_view=view))


def test_photo_task_keeps_the_contract_and_turns_its_tiles_as_it_says(examples, tmp_path):
    photos = photo_folder(tmp_path / "photos", 8)
    vg.check_task("upright/easy", sample_dir=photos)
    env = vg.make("upright/easy", sample_dir=photos, resolution=32)
    state = one(fresh(env, 4), 0)
    before, after = (np.asarray(env.render(x)) for x in (state, env.step(state, env.action("turn", 1, 1))[0]))
    np.testing.assert_array_equal(after[:16, 16:], np.rot90(before[:16, 16:], -1))
    np.testing.assert_array_equal(after[16:], before[16:])
    photo = Image.open(photos / env.to_init_state(state)["photo"]).crop((8, 0, 56, 48)).resize((32, 32))
    assert abs(np.asarray(env.render_goal(state), int) - photo).mean() < 4


@pytest.mark.slow
def test_photo_task_works_in_eval_demos_and_train(examples, tmp_path):
    task = ["upright/easy", "--option", f"sample_dir={photo_folder(tmp_path / 'photos', 12)}"]
    assert "Won 3 of 3" in run("eval", *task, "--player", "oracle", "--episodes", 3, "--out", tmp_path / "eval").stdout
    assert run("demos", *task, "--episodes", 5, "--workers", 1, "--out", tmp_path / "demos").exit_code == 0
    scored = {json.loads(path.read_text())["item"] for path in (tmp_path / "eval").glob("*/*/seed*.json")}
    (shard,) = (tmp_path / "demos/data").iterdir()
    taught = [json.loads(text)["photo"] for text in pq.read_table(shard)["init_state"].to_pylist()]
    assert len(taught) == 5 and scored and not scored & set(taught)
    flags = ["--option", "resolution=32", "--imitation", 1, "--steps", 8, *(f"--set={x}" for x in TINY)]
    assert run("train", *task, *flags, "--out", tmp_path / "run").exit_code == 0
    assert vg.load_policy(tmp_path / "run").tasks == ("upright/easy",)
