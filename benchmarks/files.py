"""Where each task finds its files in a folder of real data, laid out as in docs/speed.md."""

from pathlib import Path

_DATA = {
    **{task: {"sample_dir": "images"} for task in ("colorization", "jigsaw", "mental_rotation_2d", "zoom_in_puzzle")},
    "counting": {"annotation_file": "lvis/lvis_v1_train.json", "sample_dir": "lvis/train2017"},
    "mental_rotation_3d_objaverse": {"sample_dir": "meshes"},
    "referring_dot_pointing": {"sample_dir": "refcoco"},
    "video_unshuffle": {"root_dir": "videos"},
}


def file_options(task_id: str, folder: Path | None) -> dict[str, Path]:
    return {name: folder / path for name, path in _DATA.get(task_id.split("/")[0], {}).items()} if folder else {}
