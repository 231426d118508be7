"""The progress bar that long reads show on a terminal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

_LEAST_STEPS = 64


def tracked(steps: Iterable[T], description: str, count: int) -> Iterator[T]:
    if count < _LEAST_STEPS:
        return iter(steps)
    console = Console(stderr=True)
    return iter(track(steps, description, count, console=console, transient=True, disable=not console.is_terminal))
