"""Makes the files of the atlas of things: `python docs/atlas/draw.py FOLDER [things|reaches|grounds|crowds|plots ...]`.

The files in `visgym_jax/data/scenes/atlas` came from here, but they, and not this script, define the scenes. Stored
episodes depend on every byte of them. So changed files need new names, and a new version of each recipe.
"""

import sys
from pathlib import Path

import goods
import movers
import numpy as np
from brush import Sprite
from crowds import CAPACITIES, crowd
from grounds import grounds
from PIL import Image
from plots import plots

from visgym_jax.data.scenes.things import DIAMETER, NAMES, SIDE


def draw_things(folder):
    """Each thing's shares of its colour, its accent and white, out of 127, and then its cover."""
    sheet = []
    for name in NAMES:
        (vars(goods) | vars(movers))[name](sprite := Sprite())
        sheet.append(np.round(127 * sprite.finished(SIDE, DIAMETER / 2)))
    Image.fromarray(np.concatenate(sheet).astype(np.uint8)).save(folder / "things.png", optimize=True)


def draw_reaches(folder):
    """How far each thing extends in 64 directions, in 128ths of its radius: along a ray, and in a lane round it."""
    solid = np.asarray(Image.open(folder / "things.png"))[..., 3].reshape(-1, SIDE, SIDE) > 63
    along, turns = np.arange(129), np.exp(2j * np.pi * np.arange(64) / 64)[:, None, None]
    lanes = turns * (along + 1j * np.arange(-20, 21)[:, None]) * DIAMETER / 256 + SIDE / 2 * (1 + 1j)
    reaches = (solid[:, lanes.imag.astype(int), lanes.real.astype(int)] * along).max(axis=3)
    np.save(folder / "reaches.npy", np.stack([reaches[..., 20], reaches.max(axis=2)], axis=2).astype(np.int16))


def draw_grounds(folder):
    Image.fromarray(np.concatenate(grounds(np.random.default_rng(1)))).save(folder / "grounds.png", optimize=True)


def draw_crowds(folder):
    rng = np.random.default_rng(2)
    np.savez_compressed(folder / "crowds.npz", [[crowd(count, rng) for _ in range(64)] for count in CAPACITIES])


def draw_plots(folder):
    np.savez_compressed(folder / "plots.npz", plots(2048, np.random.default_rng(3)))


if __name__ == "__main__":
    for part in sys.argv[2:] or ("things", "reaches", "grounds", "crowds", "plots"):
        globals()[f"draw_{part}"](Path(sys.argv[1]))
