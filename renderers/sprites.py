"""Pictures made once on the host, for the kernels to draw from: flat colour and lettering."""

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
Sprite = UInt8[np.ndarray, "height width 3"]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)

# Digits of 3 x 5 pixels, one octal digit per row, for sizes at which an outline font is a blur.
_TINY_DIGITS = ("75557", "26227", "71747", "71717", "55711", "74717", "74757", "71122", "75757", "75717")
_MIN_FONT_SIZE = 11


def flat(height: int, width: int, colour: Colour) -> Sprite:
    return np.full((height, width, 3), colour, np.uint8)


def write(sprite: Sprite, text: str, colour: Colour, size: float, weight: float = 0) -> None:
    """Letters `text` on the middle of `sprite`, in a font of `size` pixels thickened by `weight`."""
    image = Image.fromarray(sprite)
    font = ImageFont.load_default(size)
    (left, _, right, _), (_, top, _, bottom) = font.getbbox(text), font.getbbox("0")  # One baseline for any text.
    corner = (round((image.width - left - right) / 2), round((image.height - top - bottom) / 2))
    ImageDraw.Draw(image).text(corner, text, colour, font, stroke_width=weight)
    sprite[:] = image


def write_number(sprite: Sprite, number: int, colour: Colour, size: float, weight: float = 0) -> None:
    """As `write`, but stays legible down to 3 x 5 pixels a digit. With less room than that it leaves a dot."""
    text, (height, width, _) = str(number), sprite.shape
    size = min(size, 1.7 * width / len(text))
    if size >= _MIN_FONT_SIZE:
        write(sprite, text, colour, size, weight)
        return
    rows = np.array([[int(row) for row in _TINY_DIGITS[int(digit)]] for digit in text]).T
    ink = (rows[..., None] >> np.array([2, 1, 0, 3]) & 1).reshape(5, -1)[:, :-1].astype(bool)
    if ink.shape[0] > height or ink.shape[1] > width:
        ink = np.ones((1, 1), bool)
    top, left = (height - ink.shape[0] + 1) // 2, (width - ink.shape[1] + 1) // 2
    sprite[top : top + ink.shape[0], left : left + ink.shape[1]][ink] = colour


def centred(sizes: list[int], total: int) -> list[int]:
    """`sizes` between two margins that bring their sum to `total`."""
    spare = total - sum(sizes)
    return [spare // 2, *sizes, spare - spare // 2]
