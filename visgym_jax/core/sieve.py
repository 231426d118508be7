"""Which instances an environment accepts: those that pass the task's own test and the filter, and are in the split."""

import dataclasses
import itertools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

from visgym_jax.core.identity import puzzle_leaves
from visgym_jax.core.interfaces import Renderer, Solver
from visgym_jax.core.settings import REVISION, Settings
from visgym_jax.runtime.draws import fingerprint
from visgym_jax.runtime.keys import bare
from visgym_jax.support.hashing import SPLIT_VERSION, TEST_ONE_IN

EMPTY_SPLIT = "split is empty or nearly so; choose a larger task, or pass split=None"


@dataclasses.dataclass(frozen=True)
class Sieve:
    """Its methods take the task's own state of a fresh episode."""

    solver: Solver[Any, Any]
    renderer: type[Renderer[Any, Any]]
    settings: Settings

    revision: ClassVar[int] = REVISION

    def checks(self, instance: Any) -> dict[str, Bool[Array, ""]]:
        """The result of each test that an instance must pass, keyed by the error message for when too few pass it."""
        task, cap = self.solver.task, self.settings.max_steps
        tests = {"the options leave almost no valid instance": task.admits(instance)}
        if self.settings.filter_instances:
            advice = "or pass filter_instances=False"
            tests[f"almost every instance starts solved; change the options, {advice}"] = ~task.solved(instance)
            too_long = f"almost no instance can be won within max_steps={cap}; raise it, {advice}"
            tests[too_long] = cap > 1 and self.solver.fits(instance, cap - 1)
            unseen = f"almost no instance can be solved by sight; change the options, {advice}"
            tests[unseen] = self.sight_suffices(instance)
        if self.settings.split is not None:
            tests[f"the {self.settings.split} {EMPTY_SPLIT}"] = self.is_in_split(instance)
        return {message: jnp.asarray(passed) for message, passed in tests.items()}

    def sight_suffices(self, instance: Any) -> Bool[ArrayLike, ""]:
        return self.solver.task.sight_suffices(instance)

    def is_in_split(self, instance: Any) -> Bool[ArrayLike, ""]:
        """A task with a bank is split by its items, and the bank offers only those of the split."""
        if (bank := self.solver.task.bank) is not None:
            return bank.has_choices
        return self.settings.split is None or self.is_for_test(instance) == (self.settings.split == "test")

    def is_for_test(self, instance: Any) -> Bool[Array, ""]:
        return fingerprint((SPLIT_VERSION, jax.tree.map(_rounded, self.identity(instance)))) % TEST_ONE_IN == 0

    def identity(self, instance: Any) -> Any:
        """The arrays whose hash decides the split."""
        if (own := self.solver.task.identity(instance)) is not None:
            return bare(own)
        wanted = puzzle_leaves(self.solver.task, self.renderer, type(self.solver))
        return bare(list(itertools.compress(jax.tree.leaves(instance), wanted)))


def _rounded(leaf: Array) -> Array:
    """Rounds floats to about three digits, since their last bits depend on the device and on the compilation."""
    is_real = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
    return jax.lax.reduce_precision(leaf, exponent_bits=8, mantissa_bits=10) if is_real else leaf
