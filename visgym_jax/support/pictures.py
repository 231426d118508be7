"""Contact sheets and animations of a batch."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

_GAP, _GROUND = 6, (70, 74, 82)


def contact_sheet(frames: UInt8[np.ndarray, "count height width 3"], max_side: int) -> Image.Image:
    """The frames in a grid that is about square, shrunk if need be."""
    count, height, width, _ = frames.shape
    cols = min(count, max(1, round(math.sqrt(count * height / width))))
    sheet = Image.new("RGB", (cols * (width + _GAP) + _GAP, math.ceil(count / cols) * (height + _GAP) + _GAP), _GROUND)
    for index, frame in enumerate(frames):
        row, col = divmod(index, cols)
        sheet.paste(Image.fromarray(frame), (_GAP + col * (width + _GAP), _GAP + row * (height + _GAP)))
    sheet.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    return sheet


def save_animation(pictures: Sequence[Image.Image], path: Path) -> None:
    pictures[0].save(path, "GIF", save_all=True, append_images=pictures[1:], duration=450, loop=0)
