"""The words that the ordering puzzles share."""

from visgym_jax.core.env import Env
from visgym_jax.text.narrator import Usage


def reorder_usage(count: int, first: int, place: str, content: str) -> Usage:
    last = first + count - 1
    meaning = (
        f"Rearrange everything at once. The list holds each of {first} to {last} once: for each {place} in turn, it "
        f"names the {place} that now holds the {content} to be put there. So a list that begins with {first + 1} "
        f"brings the {content} now in {place} {first + 1} to {place} {first}."
    )
    return Usage(meaning, [*range(first + 1, last + 1), first])


def slots_usage(count: int, content: str) -> dict[str, Usage]:
    swap = Usage(f"Exchange the {content}s in two slots, each from 1 to {count}.", [1, 2])
    return {"swap": swap, "reorder": reorder_usage(count, 1, "slot", content)}


def slots_direction(env: Env) -> str:
    return "from left to right" if env.settings.resolution is None else "in reading order"
