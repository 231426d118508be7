"""`vg.evaluate`: the score of a model in this process, as `eval` and `report` would give it."""

import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from visgym_jax.chat.protocol import take_knobs
from visgym_jax.chat.turns import Message
from visgym_jax.registry import presets_of
from visgym_jax.runtime.devices import on_host
from visgym_jax.support.files import local_path
from visgym_jax.support.validation import convert, convert_options


class _Counts(Struct):
    episodes: Annotated[int, Meta(ge=1, le=1_000_000)]
    samples: Annotated[int, Meta(ge=1, le=1024)]
    seed: Annotated[int, Meta(ge=0, le=2**62)]
    batch_size: Annotated[int, Meta(ge=1)]


def evaluate(
    tasks: str | Sequence[str],
    player: Callable[[list[list[Message]]], Sequence[str]],
    episodes: int = 70,
    *,
    samples: int = 1,
    seed: int = 0,
    batch_size: int = 256,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Plays the instances that `visgym-jax eval` plays, and returns what its report's `summary.json` would hold.

    Args:
        tasks: Ids such as `maze_2d/easy`, tasks such as `maze_2d`, `all`, or `all/easy`.
        player: It gets a list of requests, each a list of messages in OpenAI's form, and returns a reply to each.
        episodes: The distinct instances of each task, from its test split.
        samples: The tries at each instance.
        seed: The first instance's.
        batch_size: The most requests in one call of `player`.
        out: A new folder in which to keep the episodes, for `visgym-jax report`.
        **options: The knobs of the conversation, and options of `make` for each task that has them.
    """
    from visgym_jax.evaluation.groups import find_groups  # They would slow down `import visgym_jax`.
    from visgym_jax.evaluation.records import Run
    from visgym_jax.evaluation.runner import Evaluation
    from visgym_jax.evaluation.summary import summarise

    given = {"episodes": episodes, "samples": samples, "seed": seed, "batch_size": batch_size}
    counts = convert_options(given, _Counts, "Invalid argument: ")
    protocol = take_knobs(options)
    run = Run(
        player="model",
        model=getattr(player, "__name__", type(player).__name__),
        tasks=sorted(presets_of(*[tasks] if isinstance(tasks, str) else tasks)),
        options=convert(options, dict[str, Any], "Invalid option: "),
        episodes=counts.episodes,
        samples=counts.samples,
        seed=counts.seed,
        seeds="distinct",
        protocols=[protocol],
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if out is None else local_path(os.fspath(out))
        if (folder / "run.json").exists():  # To resume it would give an earlier model's score.
            raise ValueError(f"{folder} holds an evaluation already. Give each one a folder of its own.")
        evaluation = on_host(Evaluation)(run, folder)
        evaluation.play_in_batches(player, counts.batch_size)
        few = [f"{task_id} has only {count:,} instances to play" for task_id, count in evaluation.short.items()]
        for reason in evaluation.left_out + few:
            warnings.warn(f"{reason}.", stacklevel=2)
        return msgspec.json.decode(msgspec.json.encode(summarise(*find_groups([folder]))))
