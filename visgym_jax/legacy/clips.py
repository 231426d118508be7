"""The clips that earlier releases generated."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from visgym_jax.data.clips import SIDE, ClipDataset, ClipSource
from visgym_jax.data.files.cache import Arrays
from visgym_jax.legacy.earlier import EarlierItems
from visgym_jax.legacy.generators import figures
from visgym_jax.legacy.generators.figures import Figure

_LENGTH = 240  # Frames in a generated clip.
_MOTIONS = (
    ("the {} moves to the right", "the {} moves to the left"),
    ("the {} moves down", "the {} moves up"),
    ("the {} moves toward the {}", "the {} moves away from the {}"),
    ("the {} grows", "the {} shrinks"),
    ("the {} fills up", "the {} empties"),
)


class EarlierClips(EarlierItems, ClipDataset):
    """One thing changes steadily among still figures. Each motion also runs backwards, so the caption is needed."""

    revisions = (2,)  # Revision 1 had the same clips.

    def __init__(self, options: ClipSource, count: int, tile: tuple[int, int]) -> None:
        super().__init__()
        self.options, self.count, self.tile = options, count, tile

    def name_in(self, revision: int, seed: int) -> str:
        return f"clip-{seed}"

    def _plot(self, item: int) -> tuple[int, bool, list[tuple[str, str]], np.random.RandomState]:
        """The motion, whether it runs backwards, the kinds of the actor and the still figures, and the RNG."""
        rng = np.random.RandomState([self.revision_and_seed(item)[1], 2])
        colours = rng.permutation(list(figures.COLOURS))[: rng.randint(3, 6)].tolist()
        return (
            int(rng.randint(len(_MOTIONS))),
            rng.random() < 0.5,
            [(c, figures.random_kind(rng)[1]) for c in colours],
            rng,
        )

    def caption(self, item: int) -> str:
        motion, backwards, kinds, _ = self._plot(item)
        actor = f"{kinds[0][0]} bar" if motion == 4 else " ".join(kinds[0])
        return _MOTIONS[motion][backwards].format(actor, " ".join(kinds[1]))

    def frames(self, item: int, positions: Sequence[int] | None) -> Arrays:
        motion, backwards, (actor, *still), rng = self._plot(item)
        backdrop = figures.background((SIDE, SIDE), rng)
        heading = (1, 1j, 1j ** rng.randint(4), 1, 1j ** rng.randint(4))[motion]
        lane, radius, angle = rng.uniform(-22, 22), rng.uniform(16, 22), rng.uniform(0, 6.3)

        def at(along: float, across: float) -> tuple[float, float]:
            point = complex(along, across) * heading
            return SIDE / 2 + point.real, SIDE / 2 + point.imag

        spots = [(rng.uniform(-4, 4) + along, across) for along in (-60, 0, 60) for across in (-88, 88)]
        spots = [(90, lane)] * (motion == 2) + [spots[index] for index in rng.permutation(6)]
        scenery = [
            Figure(*kind, *at(*spot), rng.uniform(11, 17), rng.uniform(0, 6.3))
            for kind, spot in zip(still, spots, strict=False)
        ]
        backdrop = figures.painted(backdrop, scenery)

        def frame(time: float) -> Image.Image:
            if motion == 4:
                picture = backdrop.copy()
                for end, outline, fill in (
                    (-84 + 168 * time, None, figures.COLOURS[actor[0]]),
                    (84, (70, 70, 70), None),
                ):
                    corners = [
                        at(along, lane + across) for along, across in ((-84, -14), (end, -14), (end, 14), (-84, 14))
                    ]
                    ImageDraw.Draw(picture).polygon(corners, fill, outline, 2)
                return picture
            spot, size = (at(3 * lane / 2, 0), 10 + 56 * time) if motion == 3 else (at(-85 + 132 * time, lane), radius)
            return figures.painted(backdrop, [Figure(*actor, *spot, size, angle)])

        # Stratified sampling, away from the ends of each stratum, so that neighbouring frames always differ plainly.
        chosen = (
            ((np.arange(self.count) + rng.uniform(0.2, 0.8, self.count)) * _LENGTH / self.count).astype(int).tolist()
        )
        times = np.clip(positions or chosen, 0, _LENGTH - 1) / (_LENGTH - 1)
        return self.stacked([frame(1 - time if backwards else time) for time in times], positions or chosen)
