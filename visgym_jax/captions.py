"""An instance's own words as a row of bytes, which a jitted program can hand to a network."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Int8

CAPTION_BYTES = 128


def caption_table(texts: Iterable[str], rows: int = 0) -> Int8[np.ndarray, "rows bytes"]:
    """Each text in UTF-8, cut at a whole character and padded with zeros. Empty rows make up `rows` of them.

    The bytes are signed, since a bank takes its unsigned ones for pictures.
    """
    cut = [text.encode(errors="replace")[:CAPTION_BYTES].decode(errors="ignore").encode() for text in texts]
    return np.array(cut + [b""] * (rows - len(cut)), f"S{CAPTION_BYTES}").view(np.int8).reshape(-1, CAPTION_BYTES)
