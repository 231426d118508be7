"""Captions as fixed-length rows of bytes, which a jitted program can hand to a network."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Int8

CAPTION_BYTES = 128


def caption_table(texts: Iterable[str], rows: int = 0) -> Int8[np.ndarray, "rows bytes"]:
    """Encodes each text as a row of UTF-8, cut at a character boundary and padded with zeros.

    Empty rows pad the table to `rows`. The bytes are signed, because a bank treats any uint8 array as a picture.
    """
    cut = [text.encode(errors="replace")[:CAPTION_BYTES].decode(errors="ignore").encode() for text in texts]
    return np.array(cut + [b""] * (rows - len(cut)), f"S{CAPTION_BYTES}").view(np.int8).reshape(-1, CAPTION_BYTES)
