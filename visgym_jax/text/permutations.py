"""The ordering puzzles in words."""

from visgym_jax.core.env import Env
from visgym_jax.tasks.jigsaw import Jigsaw, Pieces
from visgym_jax.tasks.video_unshuffle import Reel, VideoUnshuffle
from visgym_jax.tasks.zoom_in_puzzle import Views, ZoomInPuzzle
from visgym_jax.text.narrator import Narrator, Usage


def _reorder(count: int, first: int, place: str, content: str) -> Usage:
    last = first + count - 1
    meaning = (
        f"Rearrange everything at once. The list holds each of {first} to {last} once: for each {place} in turn, it "
        f"names the {place} that now holds the {content} to be put there. So a list that begins with {first + 1} "
        f"brings the {content} now in {place} {first + 1} to {place} {first}."
    )
    return Usage(meaning, [*range(first + 1, last + 1), first])


def _slots_usage(count: int, content: str) -> dict[str, Usage]:
    swap = Usage(f"Exchange the {content}s in two slots, each from 1 to {count}.", [1, 2])
    return {"swap": swap, "reorder": _reorder(count, 1, "slot", content)}


def _direction(env: Env) -> str:
    return "from left to right" if env.settings.resolution is None else "in reading order"


class JigsawNarrator(Narrator[Jigsaw, Pieces]):
    def introduction(self, state: Pieces, ascii: bool) -> str:
        rows, cols = self.task.num_rows, self.task.num_cols
        return (
            f"A photo has been cut into a grid of {rows} by {cols} pieces (rows by columns), and the pieces are out of "
            "order. Move them until the photo is whole, and then stop. Rows count from 0 at the top and columns from "
            f"0 at the left. The number of a cell is row * {cols} + column."
        )

    def usage(self) -> dict[str, Usage]:
        swap = Usage("Exchange the pieces in two cells.", [0, 0, self.task.num_rows - 1, self.task.num_cols - 1])
        return {"swap": swap, "reorder": _reorder(self.task.num_pieces, 0, "cell", "piece")}


class ZoomInPuzzleNarrator(Narrator[ZoomInPuzzle, Views]):
    def introduction(self, state: Views, ascii: bool) -> str:
        count = self.task.num_zoom_views
        direction = _direction(self.env)
        return (
            f"The first tile, which has no number, is a whole photo. After it, {direction}, slots 1 to {count} show "
            f"magnified views of that photo in a random order. Sort the views so that slot 1 has the weakest "
            f"magnification and slot {count} the strongest, and then stop. The numbers stay with the slots when the "
            "views move."
        )

    def usage(self) -> dict[str, Usage]:
        return _slots_usage(self.task.num_zoom_views, "view")


class VideoUnshuffleNarrator(Narrator[VideoUnshuffle, Reel]):
    def introduction(self, state: Reel, ascii: bool) -> str:
        count = self.task.num_frames
        return (
            f"Slots 1 to {count}, {_direction(self.env)}, show frames of one clip in a random order. Its caption is: "
            f'"{self.task.caption(state)}". Sort the frames so that slot 1 has the earliest and slot {count} the '
            "latest, and then stop. The numbers stay with the slots when the frames move."
        )

    def usage(self) -> dict[str, Usage]:
        return _slots_usage(self.task.num_frames, "frame")
