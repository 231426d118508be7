"""Makes the atlas of landscapes: `python docs/atlas/landscapes/draw.py FILE.npz`.

`visgym_jax/data/scenes/atlas/landscapes.npz` came from here, but that file, and not this script, defines the scenes.
Stored episodes depend on every byte of it. So a changed file needs a new name, and a new version of the recipe.
"""

import functools
import sys
import zlib

import nature as n
import numpy as np
import strips
import works as w
from pen import FINE, Pen
from PIL import Image
from scipy import ndimage

from visgym_jax.kernels.scenes.scene import CLEAR, FULL, NEVER, NO_WRAP

LEVELS = 7

_STRIPS = "cumulus cirrus stars peaks hills mesas skyline woods meadow valley fields water beach dunes street terrace"
STRIPS = {name: getattr(strips, name) for name in f"{_STRIPS} flowers fence reeds boulders".split()}
ROWS = {
    "grove": (20, (n.oak, 1), (n.oak, 0.8), (n.poplar, 1), (n.bush, 0.25)),
    "firs": (34, (n.pine, 1), (n.pine, 0.7)),
    "village": (13, (w.cottage, 0.5), (w.cottage, 0.42), (w.cottage, 0.45), (w.town_house, 0.7), (w.church, 1)),
    "farms": (8, (w.barn, 0.55), (w.windmill, 1), (w.cottage, 0.45)),
    "herd": (13, (n.sheep, 0.55), (n.sheep, 0.5), (n.cow, 0.85)),
    "fleet": (8, (w.sailboat, 1), (w.sailboat, 0.7), (w.steamer, 0.45)),
    "cacti": (14, (n.cactus, 1), (n.cactus, 0.6), (n.rock, 0.22), (n.bush, 0.2)),
    "oasis": (13, (n.palm, 1), (n.palm, 0.8), (n.bush, 0.2)),
    "caravan": (7, (n.camel, 1)),
    "traffic": (6, (w.car, 0.7)),
    "parasols": (7, (w.parasol, 1)),
}
# The height of each sprite's unit, in texels.
SPRITES = {n.oak: 256, n.pine: 256, n.poplar: 224, n.palm: 256, n.cactus: 192, w.cottage: 144, w.barn: 144}
SPRITES |= {w.church: 208, w.castle: 176, w.windmill: 224, w.lighthouse: 256, w.sailboat: 208, w.steamer: 96}
SPRITES |= {w.tent: 80, w.pyramid: 112, w.car: 72, w.tractor: 96, w.parasol: 112, w.balloon: 144, w.airplane: 48}
SPRITES |= {n.cow: 104, n.deer: 144, n.camel: 144, n.snowman: 160, n.sun: 144, n.moon: 144, n.crescent: 144}


def sprite(thing, height, rng):
    pen = Pen.sprite(height)
    thing(pen, rng)
    return pen


def quantised(paints):
    """Rounds running sums, so that the weights add up to `FULL`."""
    sums = np.concatenate([paints[..., :3].cumsum(axis=-1), paints[..., 3:]], axis=-1)
    sums = np.rint(FULL * np.minimum(sums, paints[..., 3:])).astype(np.uint16)
    first, second, third, opacity = np.moveaxis(sums, -1, 0)
    return first | (second - first) << 4 | (third - second) << 8 | (FULL - opacity) << 12


def halved(paints, wraps, is_solid):
    paints = np.pad(
        paints, ((0, len(paints) % 2), (0, paints.shape[1] % 2), (0, 0)), "edge" if is_solid else "constant"
    )
    for axis, mode in enumerate(("nearest", "wrap" if wraps else "constant")):
        paints = ndimage.correlate1d(paints, [0.07, 0.43, 0.43, 0.07], axis, mode=mode, origin=-1)
    return paints[::2, ::2]


def mips(pen):
    """Each level's texels, with the rows and the column that surround them, and its fields but the first."""
    bands = [band.reduce(FINE) for band in pen.image.split()]
    image = Image.merge("RGBA", bands)
    paints = np.asarray(image if pen.wraps else image.crop(image.getbbox())) / 255
    is_solid = pen.wraps and (paints[-1, :, 3] == 1).all()
    for _ in range(LEVELS):
        texels, (height, width) = quantised(paints), paints.shape[:2]
        framed = np.pad(texels, ((1, 1), (0, 1)), constant_values=CLEAR)
        opaque = NEVER
        if is_solid:  # It goes on downward in the mean paint of its last row.
            last = paints[-1].mean(axis=0)
            framed[-1] = quantised(last / last[3])
            opaque = np.flatnonzero((framed[:, :-1] >> 12).any(axis=1))[-1]
        yield framed.ravel(), (width - 1 if pen.wraps else NO_WRAP, width, height, opaque)
        paints = halved(paints, pen.wraps, is_solid)


def main(path):
    makers = STRIPS | {name: lambda rng, row=row: strips.row(rng, *row) for name, row in ROWS.items()}
    makers |= {thing.__name__: functools.partial(sprite, thing, height) for thing, height in SPRITES.items()}
    texels, table = [], []
    for name, make in makers.items():
        for framed, fields in mips(make(np.random.default_rng(zlib.crc32(name.encode())))):
            table.append((sum(map(len, texels)) + fields[1] + 1, *fields))
            texels.append(framed)
    table = np.array(table, np.int32).reshape(len(makers), LEVELS, -1)
    np.savez_compressed(path, names=list(makers), texels=np.concatenate(texels).astype("<u2"), mips=table)


if __name__ == "__main__":
    main(sys.argv[1])
