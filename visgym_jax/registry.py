"""Binds each task to its renderer, solver, words and presets, and makes environments from them."""

import dataclasses
import functools
import os
import pkgutil
import re
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from visgym_jax.core.env import Env, Parts
from visgym_jax.core.interfaces import Renderer, Solver, Task
from visgym_jax.core.probing import require_instances
from visgym_jax.core.settings import Settings
from visgym_jax.runtime.entries import entry
from visgym_jax.support.hashing import TEST_ONE_IN, EmptySplitError
from visgym_jax.support.validation import convert_options, require_known, unknown
from visgym_jax.text.narrator import Narrator

Options = Mapping[str, Any]

Preset = tuple[Parts, Options]

_PRESETS: dict[str, Preset] = {}
_CAPS = {"easy": 20, "hard": 30}
_GYMNASIUMS_OWN = {
    "seed": "pass the seed to reset, as in env.reset(jax.random.key(0))",
    "render_mode": "call env.render(state) or env.text.ascii(state)",
}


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
            raise ValueError(
                f"A task's name is made of letters, digits, '_' and '-', which {name!r} is not. "
                "Give each level as a keyword, as in easy={}."
            )
        if task_id in _PRESETS:
            raise ValueError(f"{task_id!r} is already registered. Give your task another name.")
    for task_id, options in levels.items():
        _PRESETS[task_id] = Parts(task, renderer, solver, narrator), options
        # Gymnasium's wrappers would hide `solve` and refuse `init_state=`.
        gymnasium.register(
            task_id,
            "visgym_jax.adapters.gymnasium:TextEnv",
            vector_entry_point="visgym_jax.adapters.vector:make_vec",
            order_enforce=False,
            disable_env_checker=True,
            kwargs={"task_id": task_id},
        )


def registered(ids: Sequence[str]) -> dict[str, Preset]:
    """These tasks in a form that can be pickled, for `adopt`."""
    return {task_id: _PRESETS[task_id] for task_id in ids}


def adopt(presets: dict[str, Preset]) -> None:
    """Lets this process make the tasks that another has registered."""
    _PRESETS.update(presets)


def task_ids() -> list[str]:
    """The ids that `make` takes, `<task>/<level>`."""
    return sorted(_PRESETS)


def presets_of(*names: str) -> list[str]:
    """The ids that these stand for, each once. A name is an id, a task without its level, `all`, or `all/<level>`."""
    ids = []
    for name in names:
        task, _, level = str(name).partition("/")
        found = [x for x in task_ids() if task in ("all", x.split("/")[0]) and level in ("", x.split("/")[1])]
        if not found:
            raise unknown("task", name, task_ids())
        ids += found
    return list(dict.fromkeys(ids))


def options_for(tasks: Sequence[str], options: Options) -> dict[str, dict[str, Any]]:
    """Each task gets those of the options that it has. One that no task has is an error."""
    require_known("option", options, [name for task_id in tasks for name in option_names(task_id)])
    return {task: {name: value for name, value in options.items() if name in option_names(task)} for task in tasks}


def option_names(task_id: str) -> list[str]:
    if not isinstance(task_id, str) or task_id not in _PRESETS:
        raise unknown("task", task_id, task_ids())
    parts, _ = _PRESETS[task_id]
    return [name for schema in _schemas(parts) for name in _field_names(schema)]


def _schemas(parts: Parts) -> list[Any]:
    return [parts.task, parts.task.Source, Settings, parts.task.Ignored]


@functools.cache  # Each column of each row of a data set is looked up among all tasks' options.
def _field_names(schema: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(schema) if field.compare) if schema else ()


@entry
def make(task_id: str, /, **options: Any) -> Env:
    """The environment with this id. Environments with the same options share their compiled programs.

    `options` override those of the preset. They are the task's own, which its page lists, and the `Settings`.

    Raises:
        ValueError: If an id, an option or a size is wrong, or if fewer than about one random instance in 200 would pass
            the filter and the split that you name.
    """
    rules, source, settings = read_options(task_id, options)
    env = Env(task_id, _PRESETS[task_id][0], rules, settings)
    if settings.resolution is not None and settings.resolution < (least := env.renderer.min_resolution):
        raise ValueError(
            f"{task_id}: resolution={settings.resolution} cannot show this task; it needs {least} or more."
        )
    if source is not None:
        env = env.with_bank(env.task.open_bank(source, env.renderer.bank_view, settings.split))

    # Under the default, a task with nothing to train on still opens its `init_state`s, and only a reset is refused.
    asked = settings.split if "split" in options else None
    if asked and env.bank is not None and not env.bank.has_choices:
        raise EmptySplitError(
            f"The {asked} split of {env.bank.source} is empty: about one item in {TEST_ONE_IN} is a test item. Add "
            "more, or pass split=None."
        )
    preset_rules, _, preset_settings = read_options(task_id, {})
    if rules != preset_rules or settings.max_steps < preset_settings.max_steps or (asked and source is None):
        require_instances(dataclasses.replace(env, settings=dataclasses.replace(settings, split=asked)))
    return env


def describe(task_id: str, /, **options: Any) -> Env:
    """A preset without its data: enough to read its options, actions and frame shape, and quick."""
    rules, _, settings = read_options(task_id, options)
    return Env(task_id, _PRESETS[task_id][0], rules, settings)


def preset_options(task_id: str) -> dict[str, Any]:
    """The value of each of a preset's options, with those that choose its data, but without any path."""
    _, source, _ = read_options(task_id, {})
    return describe(task_id).options | (source.portable if source else {})


def read_options(task_id: str, options: Options) -> tuple[Task[Any], Any, Settings]:
    """Shares the options out among the task, its source of data and the common settings."""
    known, context = option_names(task_id), f"Invalid option for {task_id}: "
    parts, preset = _PRESETS[task_id]
    given = {"kernels": os.environ.get("VISGYM_JAX_KERNELS") or "auto", **preset, **options}
    for name, instead in _GYMNASIUMS_OWN.items():
        if name in given and name not in known:
            raise ValueError(f"{context}only gymnasium.make takes {name}. Leave it out, and {instead}.")
    require_known(f"{task_id} option", given, known)
    rules, source, settings, _ = (
        schema
        and convert_options(
            {name: given[name] for name in _field_names(schema) if name in given}, schema, context, preset
        )
        for schema in _schemas(parts)
    )
    if options and "max_steps" not in options:
        settings = dataclasses.replace(
            settings, max_steps=rules.step_cap(read_options(task_id, {})[0], settings.max_steps)
        )
    return rules, source, settings


def _built_in(name: str, easy: Options, hard: Options, **both: Any) -> None:
    """Each part is in the module of the task's name, and is named after it: `Maze2D`, `Maze2DRenderer`, ..."""
    stem = name.title().replace("_", "")
    roles = {"tasks": "", "renderers": "Renderer", "solvers": "Solver", "text": "Narrator"}
    parts = (pkgutil.resolve_name(f"visgym_jax.{folder}.{name}:{stem}{role}") for folder, role in roles.items())
    register(name, *parts, easy={**easy, **both}, hard={**hard, **both})


_COLOUR = {"circle_size": 20, "region_radius": 30, "min_brightness": 25, "max_brightness": 230}
_STICK = {"canvas_size": (120, 120), "pos_tolerance": 10, "ang_tolerance": 15}
_VIDEO = {"sampling_strategy": "salient", "min_frame_diff": 0.15, "max_frames_to_analyze": 100}
_ZOOM = {"min_zoom_level": 0.75, "zoom_gap": 0.75, "zoom_std": 0.2, "nested": True}

_built_in("colorization", {"accuracy_radius": 16}, {"accuracy_radius": 11}, **_COLOUR)
_built_in("counting", {"min_count": 2, "max_count": 20}, {"min_count": 5, "max_count": 30})
_built_in("fetch_pick_and_place", {}, {})
_built_in("fetch_reach", {}, {})
_built_in("jigsaw", {"num_rows": 2, "num_cols": 2}, {"num_rows": 3, "num_cols": 3})
_built_in("matchstick_equation", {"break_moves": 1}, {"break_moves": 2})
_built_in("matchstick_rotation", _STICK, _STICK | {"pos_tolerance": 5, "ang_tolerance": 10})
_built_in("maze_2d", {"maze_width": 9, "maze_height": 9}, {"maze_width": 11, "maze_height": 11})
_built_in("maze_3d", {"maze_width": 7, "maze_height": 7}, {"maze_width": 9, "maze_height": 9})
_built_in("mental_rotation_2d", {"tolerance": 10.0}, {"tolerance": 5.0})
_built_in("mental_rotation_3d_cube", {"num_segments": 4}, {"num_segments": 6}, action_frame="world")
_built_in("mental_rotation_3d_objaverse", {"tolerance": 15.0}, {"tolerance": 5.0}, action_frame="world")
_built_in("patch_reassembly", {"grid_size": (6, 6), "num_patches": 5}, {"grid_size": (8, 8), "num_patches": 6})
_built_in("referring_dot_pointing", {}, {})
_built_in("sliding_block", {"num_shuffle_moves": 30}, {"num_shuffle_moves": 90})
_built_in("video_unshuffle", {"num_frames": 4}, {"num_frames": 5}, **_VIDEO)
_built_in("zoom_in_puzzle", {"num_zoom_views": 4}, {"num_zoom_views": 5}, **_ZOOM)
