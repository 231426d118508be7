"""The reference's speed as stated, and the targets set against it."""

from typing import NamedTuple

FILL_RATE = 22e9
"""The bytes per second at which the reference's machine fills memory: one core of an AMD EPYC with AVX2."""

MEAN_TARGET = 135
"""For the geometric mean of all tasks' speeds over the reference's, on files."""

PEERS_TARGET = 20
"""For the speed of `maze_2d` over each peer's, at a batch of 256."""


class Baseline(NamedTuple):
    steps_per_second: float  # The reference on the easy preset, with a frame every step and a reset every 20.
    without_resets: float
    # Our target for the README's loop at the reference's frame size: bytes of frames per second, over the fill rate.
    share_of_fill: float
    # Our target in steps per second. It is lower where generating an instance needs a loop, and 0 for the arm.
    without_pixels: float


BASELINES = {
    "colorization": Baseline(15.4, 559, 0.60, 2e6),
    "counting": Baseline(1589, 8058, 0.70, 2e6),
    "fetch_pick_and_place": Baseline(10.4, 10.7, 0.10, 0),
    "fetch_reach": Baseline(10.4, 10.7, 0.12, 0),
    "jigsaw": Baseline(2179, 3509, 0.60, 2e6),
    "matchstick_equation": Baseline(523, 557, 0.70, 1e6),
    "matchstick_rotation": Baseline(28.0, 29.7, 0.70, 2e6),
    "maze_2d": Baseline(2277, 2449, 0.70, 1e6),
    "maze_3d": Baseline(2.1, 2.2, 0.60, 1e6),
    "mental_rotation_2d": Baseline(4188, 6974, 0.25, 2e6),
    "mental_rotation_3d_cube": Baseline(23.3, 25.5, 0.35, 2e6),
    "mental_rotation_3d_objaverse": Baseline(17.8, 26.7, 0.09, 2e6),
    "patch_reassembly": Baseline(492, 522, 0.70, 1e6),
    "referring_dot_pointing": Baseline(2940, 6596, 0.70, 2e6),
    "sliding_block": Baseline(476, 545, 0.70, 1e6),
    "video_unshuffle": Baseline(103, 2826, 0.60, 2e6),
    "zoom_in_puzzle": Baseline(148, 177, 0.30, 2e6),
}

GENERATED_AT_128 = {
    **dict.fromkeys(["colorization", "jigsaw", "mental_rotation_2d"], 40_000),
    **dict.fromkeys(["counting", "referring_dot_pointing", "video_unshuffle"], 60_000),
    "mental_rotation_3d_objaverse": 15_000,
    "zoom_in_puzzle": 25_000,
}
"""Our targets on generated data, in steps per CPU-second at 128 x 128."""
