"""Hashes of names and settings that are the same in every process and release, and the split that follows from them."""

import hashlib

SPLIT_VERSION = 1
"""Part of the hashes that split items and instances. Changing it moves them between the splits."""

TEST_ONE_IN = 5


def digest(value: object) -> str:
    """A stable hash of strings, numbers, and tuples or lists of them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def split_of(name: str) -> str:
    """The split, "train" or "test", of the photo, clip or mesh with this name."""
    return "train" if int(digest((SPLIT_VERSION, name)), 16) % TEST_ONE_IN else "test"
