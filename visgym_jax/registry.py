"""Binds each task to its renderer, solver, words and presets, and makes environments from them."""

import dataclasses
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from visgym_jax.core.env import Env, Parts, Settings
from visgym_jax.core.instances import require_instances
from visgym_jax.core.interfaces import Renderer, Solver, Task
from visgym_jax.renderers.arm import ArmRenderer
from visgym_jax.renderers.colorization import ColorizationRenderer
from visgym_jax.renderers.dots import CountingRenderer, ReferringDotPointingRenderer
from visgym_jax.renderers.jigsaw import JigsawRenderer
from visgym_jax.renderers.matchstick_equation import MatchstickEquationRenderer
from visgym_jax.renderers.matchstick_rotation import MatchstickRotationRenderer
from visgym_jax.renderers.maze_2d import Maze2DRenderer
from visgym_jax.renderers.maze_3d import Maze3DRenderer
from visgym_jax.renderers.mental_rotation_2d import MentalRotation2DRenderer
from visgym_jax.renderers.mental_rotation_3d_cube import MentalRotation3DCubeRenderer
from visgym_jax.renderers.mental_rotation_3d_objaverse import MentalRotation3DObjaverseRenderer
from visgym_jax.renderers.patch_reassembly import PatchReassemblyRenderer
from visgym_jax.renderers.sliding_block import SlidingBlockRenderer
from visgym_jax.renderers.video_unshuffle import VideoUnshuffleRenderer
from visgym_jax.renderers.zoom_in_puzzle import ZoomInPuzzleRenderer
from visgym_jax.solvers.arm import FetchPickAndPlaceSolver, FetchReachSolver
from visgym_jax.solvers.colorization import ColorizationSolver
from visgym_jax.solvers.dots import CountingSolver, ReferringDotPointingSolver
from visgym_jax.solvers.matchstick_equation import MatchstickEquationSolver
from visgym_jax.solvers.matchstick_rotation import MatchstickRotationSolver
from visgym_jax.solvers.maze_2d import Maze2DSolver
from visgym_jax.solvers.maze_3d import Maze3DSolver
from visgym_jax.solvers.mental_rotation_2d import MentalRotation2DSolver
from visgym_jax.solvers.patch_reassembly import PatchReassemblySolver
from visgym_jax.solvers.permutations import JigsawSolver, SlotsSolver, VideoUnshuffleSolver
from visgym_jax.solvers.rotations import CubeSolver, MeshSolver
from visgym_jax.solvers.sliding_block import SlidingBlockSolver
from visgym_jax.tasks.colorization import Colorization
from visgym_jax.tasks.counting import Counting
from visgym_jax.tasks.fetch_pick_and_place import FetchPickAndPlace
from visgym_jax.tasks.fetch_reach import FetchReach
from visgym_jax.tasks.jigsaw import Jigsaw
from visgym_jax.tasks.matchstick_equation import MatchstickEquation
from visgym_jax.tasks.matchstick_rotation import MatchstickRotation
from visgym_jax.tasks.maze_2d import Maze2D
from visgym_jax.tasks.maze_3d import Maze3D
from visgym_jax.tasks.mental_rotation_2d import MentalRotation2D
from visgym_jax.tasks.mental_rotation_3d_cube import MentalRotation3DCube
from visgym_jax.tasks.mental_rotation_3d_objaverse import MentalRotation3DObjaverse
from visgym_jax.tasks.patch_reassembly import PatchReassembly
from visgym_jax.tasks.referring_dot_pointing import ReferringDotPointing
from visgym_jax.tasks.sliding_block import SlidingBlock
from visgym_jax.tasks.video_unshuffle import VideoUnshuffle
from visgym_jax.tasks.zoom_in_puzzle import ZoomInPuzzle
from visgym_jax.text.arm import FetchPickAndPlaceNarrator, FetchReachNarrator
from visgym_jax.text.colorization import ColorizationNarrator
from visgym_jax.text.dots import CountingNarrator, ReferringDotPointingNarrator
from visgym_jax.text.matchsticks import MatchstickEquationNarrator, MatchstickRotationNarrator
from visgym_jax.text.maze_2d import Maze2DNarrator
from visgym_jax.text.maze_3d import Maze3DNarrator
from visgym_jax.text.mental_rotation_2d import MentalRotation2DNarrator
from visgym_jax.text.narrator import Narrator
from visgym_jax.text.patch_reassembly import PatchReassemblyNarrator
from visgym_jax.text.permutations import JigsawNarrator, VideoUnshuffleNarrator, ZoomInPuzzleNarrator
from visgym_jax.text.rotations import CubeNarrator, MeshNarrator
from visgym_jax.text.sliding_block import SlidingBlockNarrator
from visgym_jax.validation import convert, require_known, unknown

Options = Mapping[str, Any]

_PRESETS: dict[str, tuple[Parts, Options]] = {}
_HOMES: dict[str, str] = {}
_CAPS = {"easy": 20, "hard": 30}


def register(
    name: str,
    task: type[Task[Any]],
    renderer: type[Renderer[Any, Any]],
    solver: type[Solver[Any, Any]],
    narrator: type[Narrator[Any, Any]],
    **presets: Options,
) -> None:
    """Adds a task, for `make` and for Gymnasium. Each keyword names a level, with id `name/level`, and its options.

    With no keyword there is one level, `easy`. The cap is 30 steps for `hard` and else 20, unless `max_steps` is set.
    """
    levels = {
        f"{name}/{level}": {"max_steps": _CAPS.get(level, 20), **given}
        for level, given in (presets or {"easy": {}}).items()
    }
    for task_id in levels:
        if not re.fullmatch(r"[\w-]+/\w+", task_id):
            raise ValueError(f"A task's name is made of letters, digits, '_' and '-', which {name!r} is not.")
        if task_id in _PRESETS:
            raise ValueError(f"{task_id!r} is already registered.")
    for task_id, options in levels.items():
        _HOMES[task_id] = sys._getframe(1).f_globals["__name__"]
        _PRESETS[task_id] = Parts(task, renderer, solver, narrator), options
        # Gymnasium's wrappers would hide `solve` and refuse `init_state=`.
        entry_point, kwargs = "visgym_jax.adapters.gymnasium:TextEnv", {"task_id": task_id}
        gymnasium.register(task_id, entry_point, order_enforce=False, disable_env_checker=True, kwargs=kwargs)


def home_of(task_id: str) -> str:
    """The module whose import registers the task, in another process."""
    return _HOMES[task_id]


def task_ids() -> list[str]:
    """The ids that `make` takes, `<task>/<level>`."""
    return sorted(_PRESETS)


def presets_of(name: str) -> list[str]:
    """The ids that a name stands for: an id, a task without its level, `all`, or `all/<level>`."""
    task, _, level = str(name).partition("/")
    found = [x for x in task_ids() if task in ("all", x.split("/")[0]) and level in ("", x.split("/")[1])]
    if not found:
        raise unknown("task", name, task_ids())
    return found


def options_for(tasks: Sequence[str], options: Options) -> dict[str, dict[str, Any]]:
    """Each task gets those of the options that it has. One that no task has is an error."""
    require_known("option", options, [name for task_id in tasks for name in _option_names(task_id)])
    return {task: {name: value for name, value in options.items() if name in _option_names(task)} for task in tasks}


def _option_names(task_id: str) -> list[str]:
    parts, _ = _PRESETS[task_id]
    return [name for schema in (parts.task, parts.task.Source, Settings) for name in _field_names(schema)]


def _field_names(schema: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(schema) if field.compare] if schema else []


def make(task_id: str, /, **options: Any) -> Env:
    """The environment with this id. `options` override those of its preset; any that are wrong raise a `ValueError`."""
    rules, source, settings = _read_options(task_id, options)
    env = Env(task_id, _PRESETS[task_id][0], rules, settings)
    if settings.resolution is not None and settings.resolution < (least := env.renderer.min_resolution):
        raise ValueError(
            f"{task_id}: resolution={settings.resolution} cannot show this task; it needs {least} or more."
        )
    if source is not None:
        env = env.with_bank(rules.open_bank(source, env.renderer.bank_view, settings.split))

    preset_rules, _, preset_settings = _read_options(task_id, {})
    if rules != preset_rules or settings.max_steps < preset_settings.max_steps or (settings.split and source is None):
        require_instances(env)
    return env


def describe(task_id: str, /, **options: Any) -> Env:
    """A preset without its data: enough to read its options, actions and frame shape, and quick."""
    rules, _, settings = _read_options(task_id, options)
    return Env(task_id, _PRESETS[task_id][0], rules, settings)


def _read_options(task_id: str, options: Options) -> tuple[Task[Any], Any, Settings]:
    """Shares the options out among the task, its source of data and the common settings."""
    if not isinstance(task_id, str) or task_id not in _PRESETS:
        raise unknown("task", task_id, task_ids())
    parts, preset = _PRESETS[task_id]
    given = {"kernels": os.environ.get("VISGYM_JAX_KERNELS") or "auto", **preset, **options}
    schemas: list[Any] = [parts.task, parts.task.Source, Settings]
    names = list(map(_field_names, schemas))
    require_known(f"{task_id} option", given, _option_names(task_id))
    rules, source, settings = (
        schema
        and convert({name: given[name] for name in group if name in given}, schema, f"Invalid option for {task_id}: ")
        for schema, group in zip(schemas, names, strict=True)
    )
    return rules, source, settings


_COLOUR = {"circle_size": 20, "region_radius": 30, "min_brightness": 25, "max_brightness": 230}
_STICK = {"canvas_size": (120, 120)}
_VIDEO = {"sampling_strategy": "salient", "min_frame_diff": 0.15, "max_frames_to_analyze": 100}
_WORLD = {"action_frame": "world"}
_ZOOM = {"min_zoom_level": 0.75, "zoom_gap": 0.75, "zoom_std": 0.2, "nested": True}

# fmt: off
register("colorization", Colorization, ColorizationRenderer, ColorizationSolver, ColorizationNarrator,
         easy={"accuracy_radius": 16, **_COLOUR}, hard={"accuracy_radius": 11, **_COLOUR})
register("counting", Counting, CountingRenderer, CountingSolver, CountingNarrator,
         easy={"min_count": 2, "max_count": 20}, hard={"min_count": 5, "max_count": 30})
register("fetch_pick_and_place", FetchPickAndPlace, ArmRenderer, FetchPickAndPlaceSolver, FetchPickAndPlaceNarrator,
         easy={}, hard={})
register("fetch_reach", FetchReach, ArmRenderer, FetchReachSolver, FetchReachNarrator, easy={}, hard={})
register("jigsaw", Jigsaw, JigsawRenderer, JigsawSolver, JigsawNarrator,
         easy={"num_rows": 2, "num_cols": 2}, hard={"num_rows": 3, "num_cols": 3})
register("matchstick_equation", MatchstickEquation, MatchstickEquationRenderer, MatchstickEquationSolver,
         MatchstickEquationNarrator, easy={"break_moves": 1}, hard={"break_moves": 2})
register("matchstick_rotation", MatchstickRotation, MatchstickRotationRenderer, MatchstickRotationSolver,
         MatchstickRotationNarrator, easy={"pos_tolerance": 10, "ang_tolerance": 15, **_STICK},
         hard={"pos_tolerance": 5, "ang_tolerance": 10, **_STICK})
register("maze_2d", Maze2D, Maze2DRenderer, Maze2DSolver, Maze2DNarrator,
         easy={"maze_width": 9, "maze_height": 9}, hard={"maze_width": 11, "maze_height": 11})
register("maze_3d", Maze3D, Maze3DRenderer, Maze3DSolver, Maze3DNarrator,
         easy={"maze_width": 7, "maze_height": 7}, hard={"maze_width": 9, "maze_height": 9})
register("mental_rotation_2d", MentalRotation2D, MentalRotation2DRenderer, MentalRotation2DSolver,
         MentalRotation2DNarrator, easy={"tolerance": 10.0}, hard={"tolerance": 5.0})
register("mental_rotation_3d_cube", MentalRotation3DCube, MentalRotation3DCubeRenderer, CubeSolver, CubeNarrator,
         easy={"num_segments": 4, **_WORLD}, hard={"num_segments": 6, **_WORLD})
register("mental_rotation_3d_objaverse", MentalRotation3DObjaverse, MentalRotation3DObjaverseRenderer, MeshSolver,
         MeshNarrator, easy={"tolerance": 15.0, **_WORLD}, hard={"tolerance": 5.0, **_WORLD})
register("patch_reassembly", PatchReassembly, PatchReassemblyRenderer, PatchReassemblySolver, PatchReassemblyNarrator,
         easy={"grid_size": (6, 6), "num_patches": 5}, hard={"grid_size": (8, 8), "num_patches": 6})
register("referring_dot_pointing", ReferringDotPointing, ReferringDotPointingRenderer, ReferringDotPointingSolver,
         ReferringDotPointingNarrator, easy={}, hard={})
register("sliding_block", SlidingBlock, SlidingBlockRenderer, SlidingBlockSolver, SlidingBlockNarrator,
         easy={"num_shuffle_moves": 30}, hard={"num_shuffle_moves": 90})
register("video_unshuffle", VideoUnshuffle, VideoUnshuffleRenderer, VideoUnshuffleSolver, VideoUnshuffleNarrator,
         easy={"num_frames": 4, **_VIDEO}, hard={"num_frames": 5, **_VIDEO})
register("zoom_in_puzzle", ZoomInPuzzle, ZoomInPuzzleRenderer, SlotsSolver, ZoomInPuzzleNarrator,
         easy={"num_zoom_views": 4, **_ZOOM}, hard={"num_zoom_views": 5, **_ZOOM})
# fmt: on
