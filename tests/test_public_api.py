"""Programs written against a release must keep working, so `public_api.txt` may only gain lines and optional arguments.

`python tests/test_public_api.py` writes it anew.
"""

import dataclasses
import enum
import inspect
from pathlib import Path

import typer
from helpers import TASK_IDS

import visgym_jax as vg
from visgym_jax import kernels
from visgym_jax.adapters import gymnasium, gymnax, spaces, trl, vagen
from visgym_jax.chat.protocol import Protocol
from visgym_jax.cli import app
from visgym_jax.core.actions import ActionSet
from visgym_jax.core.codec import Codec
from visgym_jax.core.discrete import DiscreteActions
from visgym_jax.core.interfaces import Request
from visgym_jax.core.mixed import MixedState
from visgym_jax.registry import describe, read_options
from visgym_jax.tasks.photos import BankTask
from visgym_jax.training.runs import Train
from visgym_jax.training.settings import Hyperparameters

RECORD = Path(__file__).with_name("public_api.txt")
INTERNAL = {
    "ActionSpec": "nesting",
    "ActionSet": "places ending_in_stop find check nearest sample sample_small",
    "ActionSpace": "is_np_flattenable",
    "Argument": "sampled",
    "Bank": "atlas choose data entry holds",
    "BankTask": "bank_for dataset form holds is_resident open_bank recipe",
    "Batch": "blank tree_flatten tree_unflatten",
    "BatchState": "seeds slots counts first_distances",
    "Codec": "actions slots places bins of used_places spread",
    "Env": "parts rules settings sieve task renderer solver state_shapes layout with_bank at_hand for_states "
    "on_default_device guests holds whole tree_flatten tree_flatten_with_keys tree_unflatten",
    "MixedBatch": "tree_flatten tree_unflatten groups split",
    "MixedState": "groups",
    "Narrator": "require_ascii result",
    "PhotoTask": "Source dataset open_bank recipe",
    "State": "fresh is_void",
    "Step": "bonus",
    "Task": "step_cap Source Ignored steps_read_bank open_bank item is_resident holds bank_for",
    "TextBatch": "check",
    "Turn": "content episode opening previous trail view told standing_still",
}


def signature(function):
    parameters = [x.replace(annotation=x.empty) for x in inspect.signature(function).parameters.values()]
    return str(inspect.Signature([x for x in parameters if x.name != "self"]))


def members(name, owner):
    if issubclass(owner, enum.Enum):
        yield from (f"{name}.{each.name} = {each.value}" for each in owner)
        return
    is_record = hasattr(owner, "__match_args__") or name in ("ActionSet", "ActionSpace")  # Users do not make these.
    is_record |= name == "Bank"
    if name in ("Batch", "MixedBatch", "ActionSpec", "Argument", "Usage", "PhotoFit", "Shape") or not is_record:
        yield name + ("" if issubclass(owner, Exception) else signature(owner))
    for member in sorted({*vars(owner), *inspect.get_annotations(owner)} - {*INTERNAL.get(name, "").split()}):
        if not member.startswith("_"):
            value = vars(owner).get(member)
            yield f"{name}.{member}" + (signature(value) if inspect.isfunction(inspect.unwrap(value)) else "")


def surface():
    others = [getattr(kernels, name) for name in kernels.__all__ if not name.isupper()]
    others += [ActionSet, BankTask, Codec, DiscreteActions, MixedState, Request, Train]
    others += [gymnasium.TextEnv, spaces.ActionSpace, trl.environment_factory, vagen.VisGymEnv, gymnax.make]
    for value in [getattr(vg, name) for name in vg.__all__] + others:
        yield from members(value.__name__, value) if inspect.isclass(value) else [value.__name__ + signature(value)]
    yield "knobs: " + " ".join(Protocol.__struct_fields__)
    yield "train --set: " + " ".join(Hyperparameters.__struct_fields__)

    group = typer.main.get_command(app)
    for name, command in {"": group, **group.commands}.items():
        yield " ".join(
            ["visgym-jax", *name.split(), *(flag for x in command.params for flag in x.opts + x.secondary_opts)]
        )

    for task_id in TASK_IDS:
        env = describe(task_id)
        _, source, _ = read_options(task_id, {})
        options = env.options | (dataclasses.asdict(source) if source else {})
        yield f"{task_id}: " + " ".join(f"{name}={value!r}" for name, value in options.items())
        if task_id.endswith("easy"):
            yield "  actions: " + " ".join(f"{x.name}({', '.join(arg.name for arg in x.args)})" for x in env.actions)
            yield "  reasons: " + " ".join(env.reasons[1:])
            yield "  solve: " + " ".join([*env.solver.strategies, *(f"{x}=" for x in vars(env.solver.Options()))])


def test_public_api_is_as_recorded():
    assert [line.rstrip() for line in surface()] == RECORD.read_text().splitlines()


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line.rstrip()}\n" for line in surface()))
