"""Per cent success as published with VisGym (arXiv 2601.16973), and why ours may not compare with it."""

from visgym_jax.chat.protocol import Protocol
from visgym_jax.evaluation.records import Run, TaskFacts, knob_word

MODELS = ("GPT-5", "Gemini 2.5 Pro", "Qwen3-VL-235B", "Claude Sonnet 4", "Tuned, one task", "Tuned, mixed")
MODE_SHARES = {
    "action_looping": 0.67,
    "state_mismanagement": 0.26,
    "early_termination": 0.31,
    "not_using_picture": 0.18,
}

# Three tasks have one level.
SUCCESS = {
    "colorization/easy": (27.1, 24.3, 12.9, 20.0, 90.0, 35.7),
    "colorization/hard": (17.1, 11.4, 8.6, 17.1, 88.6, 17.1),
    "counting/easy": (40.0, 51.4, 40.0, 14.3, 54.3, 54.3),
    "counting/hard": (24.3, 20.0, 14.3, 1.4, 15.7, 8.6),
    "fetch_pick_and_place/easy": (4.3, 2.9, 4.3, 4.3, 70.0, 67.1),
    "fetch_reach/easy": (7.1, 10.0, 1.4, 7.1, 100.0, 98.6),
    "jigsaw/easy": (18.6, 27.1, 18.6, 22.9, 97.1, 90.0),
    "jigsaw/hard": (1.4, 0.0, 0.0, 0.0, 0.0, 0.0),
    "matchstick_equation/easy": (77.1, 48.6, 0.0, 1.4, 50.0, 44.3),
    "matchstick_equation/hard": (41.4, 1.4, 0.0, 0.0, 0.0, 0.0),
    "matchstick_rotation/easy": (58.6, 31.4, 0.0, 2.9, 88.6, 80.0),
    "matchstick_rotation/hard": (52.9, 22.9, 0.0, 0.0, 70.0, 57.1),
    "maze_2d/easy": (18.6, 28.6, 8.6, 14.3, 97.1, 52.9),
    "maze_2d/hard": (4.3, 10.0, 2.9, 7.1, 77.1, 31.4),
    "maze_3d/easy": (0.0, 4.3, 0.0, 10.0, 64.3, 52.9),
    "maze_3d/hard": (0.0, 0.0, 1.4, 2.9, 28.6, 24.3),
    "mental_rotation_2d/easy": (50.0, 50.0, 27.1, 15.7, 55.7, 58.6),
    "mental_rotation_2d/hard": (30.0, 40.0, 10.0, 5.7, 75.7, 52.9),
    "mental_rotation_3d_cube/easy": (1.4, 1.4, 0.0, 0.0, 50.0, 24.3),
    "mental_rotation_3d_cube/hard": (1.4, 0.0, 0.0, 0.0, 54.3, 25.7),
    "mental_rotation_3d_objaverse/easy": (5.7, 1.4, 1.4, 1.4, 15.7, 4.3),
    "mental_rotation_3d_objaverse/hard": (1.4, 1.4, 1.4, 1.4, 2.9, 0.0),
    "patch_reassembly/easy": (11.4, 1.4, 0.0, 0.0, 61.4, 38.6),
    "patch_reassembly/hard": (1.4, 0.0, 0.0, 0.0, 0.0, 0.0),
    "referring_dot_pointing/easy": (67.1, 71.4, 90.0, 47.1, 90.0, 81.4),
    "sliding_block/easy": (11.4, 32.9, 0.0, 0.0, 94.3, 91.4),
    "sliding_block/hard": (4.3, 12.9, 0.0, 0.0, 84.3, 61.4),
    "video_unshuffle/easy": (17.1, 14.3, 8.6, 7.1, 48.6, 42.9),
    "video_unshuffle/hard": (0.0, 5.7, 0.0, 0.0, 2.9, 8.6),
    "zoom_in_puzzle/easy": (11.4, 30.0, 11.4, 4.3, 92.9, 90.0),
    "zoom_in_puzzle/hard": (4.3, 14.3, 2.9, 2.9, 57.1, 35.7),
}

_PROTOCOL = Protocol(reader="strict").knobs


def departures(run: Run, facts: TaskFacts, protocol: Protocol) -> list[str]:
    """Lists how a run differs from the paper's setting, apart from the prompts and pictures, which always differ."""
    knobs = {name: value for name, value in protocol.knobs.items() if value != _PROTOCOL[name]}
    conditions = {
        "other instances": run.instances is None,
        "filtered instances": run.instances is None and facts.options["filter_instances"],
        "generated data": (facts.source or "").startswith("generated"),
        "the levels' radii are swapped": facts.task.startswith("colorization/") and not run.paper,
        "own templates": knobs.pop("templates", None),
        "a system message": knobs.pop("system", None) is not None,
        "tool calls": run.tools,
    }
    changed = [f"option {name}" for name in run.options if name in facts.options]
    told = [f"{name}={knob_word(value)}" for name, value in knobs.items()]
    return [name for name, holds in conditions.items() if holds] + changed + told
