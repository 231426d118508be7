"""Lets checkpoints, evaluations and demonstrations begun by the first release go on with that release's instances."""

import copy
import dataclasses

from visgym_jax.core.env import Env
from visgym_jax.core.settings import Settings
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.banks.opening import open_bank
from visgym_jax.data.banks.rows import FileBank
from visgym_jax.data.photos import PhotoDataset
from visgym_jax.legacy.earlier import DEFAULT_SIZES


@dataclasses.dataclass(frozen=True)
class _Settings(Settings):
    filters_by_sight = False


def as_it_was(env: Env) -> Env:
    """The environment with that release's filter, and its split of files."""
    if is_as_it_was(env):
        return env
    bank = open_bank(_as_it_was_listed(env.bank.data)) if isinstance(env.bank, FileBank) else env.bank
    return dataclasses.replace(env, settings=_Settings(**dataclasses.asdict(env.settings)), bank=bank)


def is_as_it_was(env: Env) -> bool:
    return isinstance(env.settings, _Settings)


def _as_it_was_listed(dataset: Dataset) -> Dataset:
    """The set split by the names as they are spelt, and with its copies and blanks."""
    old = copy.copy(dataset)
    for cached in ("token", "copies"):
        vars(old).pop(cached, None)
    old.options = dataclasses.replace(old.options, num_generated=old.options.num_generated or DEFAULT_SIZES[1])
    old.origins, old.originals, old.skipped = dataset.file_names, {}, {}
    present = [number for number in old.admitted if old.files.paths[number] is not None]
    old.pool = [number for number in present if old.split in (None, old.split_of(number))]
    if isinstance(old, PhotoDataset):
        old._fit = dataclasses.replace(old._fit, not_blank=False, has_way_up=False)
    return old
