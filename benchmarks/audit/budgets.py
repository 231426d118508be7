"""What a step may cost on a GPU, with a hard preset in 4,096 slots of 128 x 128."""

from typing import NamedTuple

SLOTS, RESOLUTION = 4096, 128

MOST_OPEN_LOOPS = 2
"""The most loops with a data-dependent trip count that a step may have, whatever its options."""


class Budget(NamedTuple):
    least_ceiling: float  # The least steps per second that the estimate of `model` may give.
    most_launches: int = 65
    most_open_loops: int = 1


_PICTURES = "colorization counting jigsaw mental_rotation_2d referring_dot_pointing video_unshuffle zoom_in_puzzle"

ON_GENERATED_DATA = dict.fromkeys(_PICTURES.split(), Budget(4.85e6, 100)) | {
    "mental_rotation_3d_objaverse": Budget(2.45e6, 100)
}
"""These tasks then compute their scene in every frame. On files, they have the budgets below."""

TRAINING = {"maze_2d": Budget(1.5e6, 10_900)}
"""For an update of `train`, with an accelerator's default settings. More launches alone would miss the rate."""

_FLAT = "jigsaw matchstick_equation matchstick_rotation maze_2d maze_3d patch_reassembly referring_dot_pointing"

BUDGETS = {
    **dict.fromkeys([*_FLAT.split(), "sliding_block", "video_unshuffle"], Budget(13.9e6)),
    **dict.fromkeys(["colorization", "counting", "mental_rotation_2d", "zoom_in_puzzle"], Budget(7.7e6)),
    "mental_rotation_3d_cube": Budget(2.95e6, 100, 2),
    "mental_rotation_3d_objaverse": Budget(2.45e6, 100, 2),
    **dict.fromkeys(["fetch_pick_and_place", "fetch_reach"], Budget(1e6, 100)),  # For their drawing alone.
}
