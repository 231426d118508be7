"""What the generated sets of earlier releases share. Their items are drawn on the host, and then treated as files."""

import abc
import functools
import re

from visgym_jax.data.banks.bank import Entry
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.support.hashing import digest, split_of

DEFAULT_SIZES = {1: 128, 2: 50_000}
"""How many items each revision of the data had, unless `num_generated` said otherwise."""

_SEEDS = 1_000_000


class EarlierItems(Dataset):
    """The items of revisions 1 and 2. One's number is twice its seed, plus one in revision 1.

    New episodes never draw them, so the set has no pool.
    """

    source = GENERATED
    revisions: tuple[int, ...] = (2, 1)  # Those in which this set was new.

    def __init__(self) -> None:
        self.pool, self.skipped, self.originals = [], {}, {}

    @abc.abstractmethod
    def name_in(self, revision: int, seed: int) -> str: ...

    @staticmethod
    def revision_and_seed(number: int) -> tuple[int, int]:
        return 2 - number % 2, number // 2

    def name(self, number: int) -> str:
        return self.name_in(*self.revision_and_seed(number))

    def origin(self, number: int) -> str:
        return self.name(number)

    def content(self, number: int) -> str:
        return digest(self.name(number))

    def split_of(self, number: int) -> str:
        return split_of(self.name(number))

    def item(self, number: int) -> int:
        return -2 - number

    def entry(self, item: int) -> Entry | None:
        return Entry(self, -2 - item) if 0 <= -2 - item < 2 * _SEEDS else None

    def find(self, name: str) -> int:
        if digits := re.search(r"[0-9]{1,6}\Z", name):
            for number in (2 * int(digits[0]) + revision % 2 for revision in self.revisions):
                if self.name(number) == name:
                    return self.item(number)
        option = "root_dir" if self.kind == "clip" else "sample_dir"
        advice = f"pass {option}, or the options with which it was made"
        raise ValueError(f"there is no {self.kind} {name!r} in the generated data; {advice}")

    def listed(self, revision: int) -> list[int]:
        """The numbers of the items in the order of that revision's ids. Revision 2 listed the first's after its own."""
        own = [each for each in self.revisions if each <= revision]
        sizes = {each: DEFAULT_SIZES[each] for each in own} or {2: DEFAULT_SIZES[1]}
        given = self.options.num_generated
        return [2 * seed + each % 2 for each, size in sizes.items() for seed in range(given or size)]

    @functools.cached_property
    def token(self) -> bytes:
        return bytes.fromhex(digest((type(self).__name__, self.form)))
