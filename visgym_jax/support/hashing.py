"""Hashes that are the same in every process and release, and the split that follows from them."""

import hashlib

SPLIT_VERSION = 1
"""Part of the hashes that split items and instances. Changing it moves them between the splits."""

TEST_ONE_IN = 5


class EmptySplitError(ValueError):
    """A task or a data set is so small that it has nothing in the split that was asked for."""


def digest(value: object) -> str:
    """A stable hash of strings, numbers, and tuples or lists of them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def split_of(text: str) -> str:
    """The split, "train" or "test", that follows from a hash of this text."""
    return "train" if int(digest((SPLIT_VERSION, text)), 16) % TEST_ONE_IN else "test"
