"""Options that named the things in earlier releases' generated data, and so match nothing in the present scenes."""

import dataclasses
import warnings
from typing import Any

from visgym_jax.legacy.clips import EarlierClips
from visgym_jax.legacy.counting import EarlierCounting
from visgym_jax.legacy.earlier import DEFAULT_SIZES


def without_filter(earlier: Any) -> Any:
    """The options of these earlier items, less their filter. None unless there is a filter, and it matches them."""
    source = earlier.options
    if isinstance(earlier, EarlierCounting):
        name, matches = "categories", source.categories and set(source.categories) <= set(earlier.categories)
    elif isinstance(earlier, EarlierClips):
        numbers = range(0, 2 * (source.num_generated or DEFAULT_SIZES[2]), 2)
        name, matches = "video_label", any(source.video_label in earlier.caption(number) for number in numbers)
    else:
        return None
    if not matches:
        return None
    warnings.warn(
        f"{name}={getattr(source, name)!r} matches only the data that earlier releases generated. Stored episodes on "
        "that data still open, but new episodes ignore the option.",
        stacklevel=2,
    )
    return dataclasses.replace(source, **{name: None})
