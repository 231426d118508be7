"""The reference's speed as stated, and the targets set against it."""

from typing import NamedTuple

FILL_RATE = 22e9
"""Bytes per second on the machine where the reference was measured: one core of an AMD EPYC."""


class Baseline(NamedTuple):
    steps_per_second: float  # The reference on the easy preset, with a frame every step and a reset every 20.
    share_of_fill: float  # Our target at the reference's frame size.
    blind_steps_per_second: float  # Our target without pixels: lower where generation loops, and none for the arm.


BASELINES = {
    "colorization": Baseline(18, 0.30, 2e6),
    "counting": Baseline(1163, 0.30, 2e6),
    "fetch_pick_and_place": Baseline(7.2, 0.05, 0),
    "fetch_reach": Baseline(7.2, 0.05, 0),
    "jigsaw": Baseline(1624, 0.30, 2e6),
    "matchstick_equation": Baseline(590, 0.50, 5e5),
    "matchstick_rotation": Baseline(29, 0.50, 2e6),
    "maze_2d": Baseline(1570, 0.50, 5e5),
    "maze_3d": Baseline(2.3, 0.20, 5e5),
    "mental_rotation_2d": Baseline(2870, 0.08, 2e6),
    "mental_rotation_3d_cube": Baseline(19, 0.15, 2e6),
    "mental_rotation_3d_objaverse": Baseline(3.7, 0.03, 2e6),
    "patch_reassembly": Baseline(420, 0.50, 5e5),
    "referring_dot_pointing": Baseline(1177, 0.30, 2e6),
    "sliding_block": Baseline(528, 0.50, 5e5),
    "video_unshuffle": Baseline(56, 0.30, 2e6),
    "zoom_in_puzzle": Baseline(130, 0.08, 2e6),
}
