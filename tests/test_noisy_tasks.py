"""A user's task with a seed of noise in its state is split by its puzzle, and the seed may be a typed key."""

import json
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import fresh, keys, rows, run
from pouring import OWN, Levels, Pouring, PouringSolver
from samples import TINY

import visgym_jax as vg
from visgym_jax import registry
from visgym_jax.checking import contract
from visgym_jax.runtime.keys import bare


class Shaky(NamedTuple):
    water: jax.Array
    mark: jax.Array
    noise: jax.Array


class Typed(Pouring):
    def generate(self, key):
        first, second = jax.random.split(key)
        return Shaky(*super().generate(first), self.seed(second))

    def apply(self, state, action):
        return super().apply(state._replace(noise=self.seed(jax.random.fold_in(self.key(state), 1))), action)

    def load(self, init_state):
        return Shaky(*super().load(init_state), np.array(init_state["noise"], np.uint32))

    def dump(self, state):
        return super().dump(state) | {"noise": np.asarray(bare(state.noise)).tolist()}

    def seed(self, key):
        return key

    def key(self, state):
        return state.noise


class Words(Typed):
    def seed(self, key):
        return jax.random.key_data(key)

    def key(self, state):
        return jax.random.wrap_key_data(state.noise)


class Whole(Words):
    def identity(self, state):
        return state


class Grainy(OWN["PouringRenderer"]):
    def draw(self, state):
        return super().draw(state) ^ jax.random.randint(self.task.key(state), (), 0, 8).astype(jnp.uint8)


@pytest.fixture(scope="module", autouse=True)
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_PRESETS", {})
        plain = OWN["PouringRenderer"]
        for name, parts in {"typed": (Typed, plain), "words": (Words, plain), "whole": (Whole, plain)}.items():
            vg.register(name, *parts, PouringSolver, OWN["PouringNarrator"])
        vg.register("grainy", Typed, Grainy, PouringSolver, OWN["PouringNarrator"])
        yield


@pytest.mark.parametrize("task_id", ["typed/easy", "words/easy", "grainy/easy"])
def test_each_puzzle_is_in_one_split(task_id):
    train, test = (
        set(rows(Levels(*fresh(vg.make(task_id, split=split), 1024).task[:2]))) for split in ("train", "test")
    )
    assert not train & test and len(train | test) == 8 * 7 and len(train) > len(test)


@pytest.mark.slow
def test_contract_finds_the_leak_of_an_identity_that_holds_the_seed(monkeypatch):
    monkeypatch.setattr(contract, "CHECKS", {"splits": contract.CHECKS["splits"]})
    vg.check_task("words/easy")
    with pytest.raises(vg.ContractError, match="- splits: 1024 of 1024 test episodes equal a training one"):
        vg.check_task("whole/easy")


def test_task_with_a_typed_key_keeps_the_contract():
    vg.check_task("typed/easy")


def test_typed_key_passes_through_batches_mutation_and_checkpoints(tmp_path):
    batch = vg.Batch(vg.make("typed/easy"), 8)
    state, _ = batch.reset(jax.random.key(0))
    state, _, trajectory = vg.rollout(
        batch, lambda carry, key, now, _: (carry, batch.oracle(now)), state, jax.random.key(1), 6
    )
    assert trajectory.steps.reward.sum(axis=0).all()
    assert not jax.vmap(batch.env.mutate)(keys(8), state.episodes).done.any()
    vg.save_checkpoint(tmp_path, 1, batch, state)
    assert rows(bare(vg.restore_checkpoint(tmp_path, batch, state)[2])) == rows(bare(state))


def test_typed_key_passes_through_the_interfaces_of_the_host():
    env, chat, vector = gymnasium.make("typed/easy"), vg.TextBatch("typed/easy"), gymnasium.make_vec("typed/easy", 2)
    env.reset(seed=3)
    turn, plan = chat.reset([3])[0], env.solve()
    stored = json.loads(json.dumps(turn.env.to_init_state(turn.state)))
    assert [env.step(action)[1] for action in plan][-1] == [chat.step({0: x})[0].reward for x in plan][-1] == 1
    frames = vector.reset(seed=0, options={"init_states": [stored, stored]})[0]
    assert (frames == np.asarray(turn.env.render(turn.state))).all()


@pytest.mark.slow
def test_typed_key_passes_through_the_commands(tmp_path):
    played = run("eval", "typed/easy", "--player", "oracle", "--episodes", 3, "--out", tmp_path / "eval")
    assert "Won 3 of 3" in played.stdout
    assert run("demos", "typed/easy", "--episodes", 3, "--workers", 1, "--out", tmp_path / "demos").exit_code == 0
    flags = ["--option", "resolution=32", "--steps", 8, *(f"--set={x}" for x in TINY)]
    assert run("train", "typed/easy", *flags, "--out", tmp_path / "run").exit_code == 0
