"""Lets checkpoints, evaluations and demonstrations go on with the split and the filter that they began with."""

import copy
import dataclasses
from typing import Any

import jax
from jaxtyping import ArrayLike, Bool

from visgym_jax.core.env import Env
from visgym_jax.core.settings import REVISION
from visgym_jax.core.sieve import Sieve
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.banks.opening import open_bank
from visgym_jax.data.banks.rows import FileBank
from visgym_jax.data.photos import PhotoDataset
from visgym_jax.legacy.earlier import DEFAULT_SIZES
from visgym_jax.support.hashing import split_of
from visgym_jax.tasks.maze_3d import Maze3D
from visgym_jax.tasks.zoom_in_puzzle import ZoomInPuzzle


class _SecondSieve(Sieve):
    """That of revisions 2 and 3. It splits by maps, or by the whole state, and lets zoom's views look alike."""

    revision = 2

    def sight_suffices(self, instance: Any) -> Bool[ArrayLike, ""]:
        return isinstance(self.solver.task, ZoomInPuzzle) or super().sight_suffices(instance)

    def identity(self, instance: Any) -> Any:
        if type(task := self.solver.task).identity is Maze3D.identity:
            return instance.maze.walls
        return instance if (own := task.identity(instance)) is None else own


class _FirstSieve(_SecondSieve):
    revision = 1

    def sight_suffices(self, instance: Any) -> Bool[ArrayLike, ""]:
        return True


def as_it_was(env: Env, revision: int) -> Env:
    if revision >= REVISION:
        return env
    bank = open_bank(_as_it_was_listed(env.bank.data, revision)) if isinstance(env.bank, FileBank) else env.bank
    parts = dataclasses.replace(env.parts, sieve=_FirstSieve if revision == 1 else _SecondSieve)
    return dataclasses.replace(env, parts=parts, bank=bank)


def split_has_moved(env: Env) -> bool:
    """Whether earlier revisions put other instances of this task in the test split."""
    if env.bank is not None:
        return isinstance(env.bank, FileBank)
    sieves = (kind(env.solver, env.parts.renderer, env.settings) for kind in (_SecondSieve, Sieve))
    then, now = (jax.tree.leaves(jax.eval_shape(sieve.identity, env.state_shapes.task)) for sieve in sieves)
    return [leaf.shape for leaf in then] != [leaf.shape for leaf in now]


def _as_it_was_listed(dataset: Dataset, revision: int) -> Dataset:
    """The set split by its names. The first revision took them as they are spelt, and kept copies and blanks."""
    old = copy.copy(dataset)
    for cached in ("token", "copies"):
        vars(old).pop(cached, None)
    if revision == 1:
        old.options = dataclasses.replace(old.options, num_generated=old.options.num_generated or DEFAULT_SIZES[1])
        old.origins, old.originals, old.admitted = dataset.file_names, {}, sorted(dataset.admitted)
        if isinstance(old, PhotoDataset):
            old._fit = dataclasses.replace(old._fit, not_blank=False, has_way_up=False)
    old.splits, old.skipped = list(map(split_of, old.origins)), {}
    present = [number for number in old.admitted if old.files.paths[number] and number not in old.originals]
    old.pool = [number for number in present if old.split in (None, old.splits[number])]
    return old
