"""`visgym-jax rollout`."""

import collections
import contextlib
import time
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer
from rich.console import Console
from rich.progress import track

from visgym_jax.cli.arguments import OptionTexts, path_option, read_options, read_player, reporting
from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.core.windows import windowed
from visgym_jax.data.banks.loader import is_due
from visgym_jax.data.files.names import escaped
from visgym_jax.evaluation.policies import PLAYERS
from visgym_jax.registry import make
from visgym_jax.support.files import replacing, write_json
from visgym_jax.support.folders import Outputs, claimed
from visgym_jax.support.pictures import contact_sheet, save_animation

SUMMARY_VERSION = 1
_OUTPUTS = Outputs("summary.json", ("policy", "success_rate", "kernels"), ["contact_sheet.png", "episodes.gif"])
_SHEET_SLOTS, _ANIMATED_SLOTS, _ANIMATED_STEPS = 16, 4, 40


def rollout(
    task: Annotated[str, typer.Argument(help="An id from `visgym-jax list`, such as maze_2d/easy.")],
    option: OptionTexts = None,
    num_envs: Annotated[int, typer.Option(min=1, help="Episodes played side by side.")] = 256,
    policy: Annotated[
        str,
        typer.Option("--player", help="oracle; random, which stops one time in 20; or the --out folder of `train`."),
    ] = "oracle",
    num_steps: Annotated[
        int | None, typer.Option(min=1, help="Steps in each slot.", show_default="the step cap")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the instances and the random player.")] = 0,
    out: Annotated[Path, path_option("Folder for the results.")] = Path("out"),
) -> None:
    """Play a batch of episodes, drawing every frame. Writes a contact sheet, a GIF and summary.json."""
    console = Console(stderr=True, markup=False, highlight=False)
    with reporting(), contextlib.ExitStack() as held:
        options = read_options(option)
        trained = read_player(policy, list(PLAYERS), options)
        env = make(task, **options)
        batch, num_steps = Batch(windowed(env), num_envs), num_steps or env.max_steps

        recall = trained and trained.blank([env], num_envs)

        def choose(number: int) -> tuple[Any, Action]:
            if trained is None:
                return None, PLAYERS[policy](batch, number, state)
            return _act(trained, batch, recall, state, step.observation)

        started = time.perf_counter()
        with console.status("Compiling"):
            state, step = batch.reset(jax.random.key(seed))
            jax.block_until_ready(batch.step(state, choose(0)[1]))
        compile_seconds = time.perf_counter() - started
        held.enter_context(claimed(out, _OUTPUTS))

        def first_frames(count: int) -> np.ndarray:
            return np.asarray(step.observation[:count])  # type: ignore[index]

        sheet = contact_sheet(first_frames(_SHEET_SLOTS), 2000)
        animation, totals, seconds = [], collections.Counter[str](), 0.0
        for number in track(range(num_steps), f"Playing {task}", console=console):
            if number < _ANIMATED_STEPS:
                animation.append(contact_sheet(first_frames(_ANIMATED_SLOTS), 1100))
            if is_due(number):
                batch, state = batch.refresh(state, jax.random.fold_in(jax.random.key(seed), number))
            started = time.perf_counter()
            recall, actions = choose(number)
            state, step = jax.block_until_ready(batch.step(state, actions))
            seconds += time.perf_counter() - started
            totals.update(
                {name: int(np.asarray(getattr(step, name)).sum()) for name in ("reward", "terminated", "truncated")}
            )

        episodes, device = totals["terminated"] + totals["truncated"], jax.devices()[0]
        summary = {
            "version": SUMMARY_VERSION,
            "task": task,
            "task_version": env.version,
            "options": options | env.options,
            "source": env.bank and env.bank.source,
            "skipped_items": len(env.bank.skipped) if env.bank else 0,
            "policy": escaped(policy),
            "seed": seed,
            "num_envs": num_envs,
            "num_steps": num_steps,
            "episodes": episodes,
            "truncated": totals["truncated"],
            "success_rate": totals["reward"] / episodes if episodes else None,
            "steps_per_second": num_envs * num_steps / seconds,
            "compile_seconds": compile_seconds,
            "device": device.device_kind,
            "kernels": "numba" if device.platform == "cpu" and env.settings.kernels == "auto" else "jax",
        }
        write_json(out / "summary.json", summary)
        with replacing(out / "contact_sheet.png") as scratch:
            sheet.save(scratch, "PNG")
        with replacing(out / "episodes.gif") as scratch:
            save_animation(animation, scratch)

    won = f"{totals['reward']:,} of {episodes:,} episodes won"
    print(f"{task}: {won}, at {summary['steps_per_second']:,.0f} steps/s ({summary['kernels']}, {summary['device']}).")
    print(f"Wrote contact_sheet.png, episodes.gif and summary.json in {out}")


@jax.jit
def _act(policy: Any, batch: Batch, recall: Any, state: BatchState, frames: Any) -> tuple[Any, Action]:
    return policy.act([batch.env], recall, jax.random.key(0), [state.episodes], frames)
