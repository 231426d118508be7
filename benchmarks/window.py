"""`make bench-window`: plays through synthetic LVIS sets larger than the window, and trains on the larger's photos."""

import json
import multiprocessing
import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

import jax
import numpy as np
import typer
from PIL import Image

import visgym_jax as vg
from benchmarks.measure import peak_memory
from visgym_jax.training import loop
from visgym_jax.training.settings import Hyperparameters, Training


def write_set(folder: Path, count: int) -> None:
    rng, images, annotations = np.random.default_rng(0), [], []
    for photo in range(count):
        Image.fromarray(rng.integers(0, 256, (3, 4, 3), np.uint8)).resize((160, 120)).save(folder / f"{photo}.jpg")
        images.append({"id": photo, "width": 160, "height": 120, "file_name": f"{photo}.jpg"})
        annotations += [{"image_id": photo, "category_id": 1, "bbox": [9 * n, 9, 8, 8]} for n in range(2 + photo % 5)]
    categories = [{"id": 1, "name": "thing"}]
    (folder / "lvis.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


def play_through(folder: Path, count: int, window: int) -> str:
    os.environ["VISGYM_JAX_CACHE"] = str(folder / "cache")
    compiles: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiles.append(event) if event.endswith("backend_compile_duration") else None
    )
    env = vg.make(
        "counting/easy", annotation_file=folder / "lvis.json", sample_dir=folder, resolution=128, window=window
    )
    batch, seen, started = vg.Batch(env, 1024), set[int](), time.perf_counter()
    state, _ = batch.reset(jax.random.key(0))

    def policy(brightness: Any, key: Any, state: vg.BatchState, frames: Any) -> tuple[Any, vg.Action]:
        return frames.max(), batch.oracle(state)

    rounds, at_first = 0, 0
    while len(seen) < count and rounds < 10 * count // window:
        state, _, trajectory = vg.rollout(batch, policy, state, jax.random.key(rounds), 24, np.uint8(0))
        seen.update(np.unique(trajectory.states.task.photo).tolist())
        batch, state = batch.refresh(state, jax.random.key(rounds))
        rounds, at_first = rounds + 1, at_first or len(compiles)
    return (
        f"{count:,} photos: {len(seen):,} used in {rounds} rollouts and {time.perf_counter() - started:.0f} s. "
        f"Compiles: {at_first} up to the first refresh, {len(compiles) - at_first} after. "
        f"Peak memory: {peak_memory() / 1e6:,.0f} MB."
    )


def train_on(folder: Path, window: int) -> str:
    """The share of the time between its first update and its last for which `train` waits for refreshes."""
    options: dict[str, Any] = {"sample_dir": str(folder), "resolution": 64}
    warnings.simplefilter("ignore", vg.SkippedItemWarning)  # The folder also has the annotations.
    vg.Batch(vg.make("jigsaw/easy", **options), 1)  # This fills the cache.
    refresh, waits, updates = loop._refreshed, [], []

    def timed(*args: Any) -> Any:
        started = time.perf_counter()
        batch = jax.block_until_ready(refresh(*args))
        waits.append(time.perf_counter() - started)
        return batch

    own = Hyperparameters(steps=400_000, reports=1)
    training = Training(tasks=["jigsaw/easy"], options=options | {"window": window}, hyperparameters=own)
    with mock.patch.object(loop, "_refreshed", timed):
        loop.train(training, folder / ".run", lambda _: updates.append(time.perf_counter()), lambda _: None)
    seconds = updates[-1] - updates[1]
    return (
        f"train waited {sum(waits):.2f} s of {seconds:.0f} s ({sum(waits) / seconds:.1%}) for {len(waits)} refreshes."
    )


def main(window: Annotated[int, typer.Option(min=2, help="Resident photos.")] = 1000) -> None:
    for count in (2000, 20_000):
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            write_set(Path(folder), count)
            print(process.submit(play_through, Path(folder), count, window).result())
            if count == 20_000:
                print(process.submit(train_on, Path(folder), window).result())


if __name__ == "__main__":
    typer.run(main)
