"""Something-Something V2 in its published layout: a folder of WebM clips, and a JSON list of their captions."""

import contextlib
import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from jaxtyping import UInt8
from msgspec import Meta
from PIL import Image

from visgym_jax.data.clips import SIDE, ClipDataset, ClipSource
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.sources import locate
from visgym_jax.data.files.splits import look_of
from visgym_jax.data.labelled import annotations
from visgym_jax.data.labelled.annotations import all_texts, pack_texts, text_at
from visgym_jax.support.files import decode_json
from visgym_jax.support.validation import import_extra

_VERSION = 1
_BLANK = 32  # The range of grey levels in a frame that shows nothing yet.
_MAX_SIDE = 4096
_MAX_DECODED = 1000  # Frames. All are held at once, and `distinct` compares every pair.

# Keyed by (axes swapped, mirrored left to right, mirrored top to bottom).
_TURNS = {
    (False, False, False): None,
    (False, True, False): Image.Transpose.FLIP_LEFT_RIGHT,
    (False, False, True): Image.Transpose.FLIP_TOP_BOTTOM,
    (False, True, True): Image.Transpose.ROTATE_180,
    (True, False, False): Image.Transpose.TRANSPOSE,
    (True, True, False): Image.Transpose.ROTATE_270,
    (True, False, True): Image.Transpose.ROTATE_90,
    (True, True, True): Image.Transpose.TRANSVERSE,
}

Greys = UInt8[np.ndarray, "frames 224 224"]


class _Label(msgspec.Struct):
    id: Annotated[str, Meta(pattern=r"^[^/\\\x00-\x1f]+\Z")] | int
    label: str


def open_clips(options: ClipSource, count: int, tile: tuple[int, int], split: str | None) -> ClipDataset | None:
    if options.max_frames_to_analyze < count:
        raise ValueError(f"max_frames_to_analyze must be at least num_frames, which is {count}.")
    root = locate(options.root_dir, "VIS_GYM_VIDEO_DIR")
    return None if root is None else Something(root, options, count, tile, split)


def _read_labels(file: Path) -> Arrays:
    try:
        labels = decode_json(file, list[_Label])
        ids = annotations.index_by_id("clip", [str(label.id) for label in labels])
    except ValueError as error:
        raise ValueError(f"{file} is not a valid list of clips and captions: {error}") from None
    return pack_texts("ids", ids) | pack_texts("captions", (" ".join(label.label.split()) for label in labels))


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    # With the format fixed, a file cannot be a playlist that names other files or addresses.
    with path.open("rb") as file, import_extra("av", "video").open(file, format="matroska") as clip:
        yield clip


def display_turn(frame: Any) -> Image.Transpose | None:
    """How a player turns or mirrors the frame, to the nearest quarter turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()  # The pixel (x, y) is shown at (ax + cy, bx + dy).
    return _TURNS[True, c < 0, b < 0] if abs(b) > abs(a) else _TURNS[False, a < 0, d < 0]


def _upright(frames: Iterable[Any]) -> Iterator[Image.Image]:
    turn = None
    for position, frame in enumerate(frames):
        if position == 0:
            turn = display_turn(frame)
        yield frame.to_image() if turn is None else frame.to_image().transpose(turn)


def clip_look(path: Path) -> str:
    """That of its first frame that is not blank, since many clips fade in."""
    with opened(path) as clip:
        _require_video(clip)
        for frame in _upright(itertools.islice(clip.decode(video=0), _MAX_DECODED)):
            if np.ptp(np.asarray(frame.convert("L"))) > _BLANK:
                break
        return look_of(frame, frame.width * frame.height)


def _require_video(clip: Any) -> None:
    if not clip.streams.video or (decoder := clip.streams.video[0].codec_context) is None:
        raise ValueError("it has no video in a known codec")
    if max(decoder.width, decoder.height) > _MAX_SIDE:
        raise ValueError(f"it has no video of up to {_MAX_SIDE} pixels a side")


def read_clip(path: Path, limit: int) -> list[Image.Image]:
    """The first `limit` frames, upright, and stretched to a square without a filter, as the reference does."""
    with opened(path) as clip:
        _require_video(clip)
        pictures = _upright(itertools.islice(clip.decode(video=0), min(limit, _MAX_DECODED + 1)))
        frames = [
            x.transform((SIDE, SIDE), Image.Transform.EXTENT, (0, 0, *x.size), Image.Resampling.BILINEAR)
            for x in pictures
        ]
    if len(frames) > _MAX_DECODED:
        raise ValueError(f"only its first {_MAX_DECODED:,} frames can be used; lower max_frames_to_analyze")
    return frames


def _difference(greys: Greys, other: np.ndarray) -> np.ndarray:
    return (np.maximum(greys, other) - np.minimum(greys, other)).sum(axis=(-2, -1), dtype=np.uint32) / (
        255 * SIDE * SIDE
    )


def choose_frames(greys: Greys, count: int, strategy: str, threshold: float) -> tuple[list[int], bool]:
    """The positions of `count` frames, and whether `salient` ran out of frames and fell back on `uniform`."""
    length, chosen = len(greys), [0]
    if strategy == "salient":
        for position in range(1, length):
            if len(chosen) < count and _difference(greys[position], greys[chosen[-1]]) >= threshold:
                chosen.append(position)
    elif strategy == "distinct" and length > count:
        distances = np.zeros((length, length), np.float32)
        for position in range(length):
            distances[position, position:] = distances[position:, position] = _difference(
                greys[position:], greys[position]
            )
        np.fill_diagonal(distances, -1)
        chosen = list(divmod(int(distances.argmax()), length))
        while len(chosen) < count:
            chosen.append(int(distances[chosen].min(axis=0).argmax()))
    if len(chosen) == count:
        return sorted(chosen), False
    uniform = [k * (length - 1) // (count + 1) for k in range(1, count + 1)]
    return list(range(count)) if length == count else uniform, strategy == "salient"


class Something(ClipDataset):
    """An item also has its `distinctness`, the least difference of neighbouring frames, and whether it `fell_back`."""

    def __init__(self, root: Path, options: ClipSource, count: int, tile: tuple[int, int], split: str | None) -> None:
        import_extra("av", "video")
        self.options, self.count, self.tile = options, count, tile
        folder, file = root / "20bn-something-something-v2", root / "labels/train.json"
        stamp = _VERSION, annotations.stamp_of(file, "list of captions")
        self._index = cache.fetch(("captions", str(file)), stamp, lambda: _read_labels(file))
        names = all_texts(self._index, "ids")
        candidates = self.with_caption(len(names), file)
        files = Files(
            folder, annotations.find_listed(folder, "clip", ([f"{x}.webm"] for x in names)), [file], look=clip_look
        )
        super().__init__(str(root), names, split, files, candidates=candidates)

    def why_missing(self, item: int) -> str:
        return f"{self.names[item]}.webm is missing from {self.files.folder}, and only WebM clips are read"

    def caption(self, item: int) -> str:
        return text_at(self._index, "captions", item)

    def frames(self, item: int, positions: Sequence[int] | None) -> Arrays:
        path, options = self.files.path(item), self.options
        choice = positions or (
            self.count,
            options.sampling_strategy,
            options.min_frame_diff,
            options.max_frames_to_analyze,
        )
        return cache.fetch(
            (str(path), choice, self.tile), (_VERSION, cache.file_stamp(path)), lambda: self._read(path, positions)
        )

    def _read(self, path: Path, positions: Sequence[int] | None) -> Arrays:
        frames = read_clip(path, max(*positions, 0) + 1 if positions else self.options.max_frames_to_analyze)
        if len(frames) < (1 if positions else self.count):
            raise ValueError(f"it has only {len(frames)} frames")
        greys, fell_back = np.stack([np.asarray(frame.convert("L")) for frame in frames]), False
        if positions is None:
            positions, fell_back = choose_frames(
                greys, self.count, self.options.sampling_strategy, self.options.min_frame_diff
            )
        shown = np.clip(positions, 0, len(frames) - 1)
        distinctness = _difference(greys[shown[1:]], greys[shown[:-1]]).min()
        facts = {"distinctness": np.array(distinctness, np.float32), "fell_back": np.array(fell_back)}
        return self.stacked([frames[position] for position in shown], positions) | facts

    def objection(self, arrays: Arrays) -> str | None:
        if arrays["distinctness"] == 0:
            return "two of its chosen frames are identical, so their order could not be seen"
        if arrays["distinctness"] < self.options.min_distinctness:
            return f"two of its chosen frames differ by only {arrays['distinctness']:.3f}, under min_distinctness"
        return None

    def review(self, resident: Arrays) -> None:
        if (fell_back := resident["fell_back"]).any():
            warnings.warn(
                f"In {fell_back.sum():,} of the {len(fell_back):,} clips loaded from {self.source}, too few frames "
                "differ by min_frame_diff, so evenly spaced ones, which may look alike, are used: see min_distinctness",
                stacklevel=1,
            )
