"""`make bench-peers`: Navix and XLand-MiniGrid beside `maze_2d`, in one process, at equal frame size.

Each has the same batch, random actions, its own automatic reset, and a plain Python loop that returns every frame.
"""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import jax
import navix
import numpy as np
import typer
import xminigrid
from xminigrid.experimental import img_obs
from xminigrid.wrappers import GymAutoResetWrapper

import visgym_jax as vg
from benchmarks.baseline import PEERS_TARGET
from benchmarks.measure import fill_rate
from visgym_jax.checking.timing import Loop, Rate, headline, rate
from visgym_jax.support.files import write_json

Advance = Callable[[Any, int], tuple[Any, jax.Array]]


def random_actions(number: int, count: int, choices: int) -> jax.Array:
    return jax.random.randint(jax.random.key(number), (count,), 0, choices)


def navix_loop(keys: jax.Array) -> tuple[Any, Advance]:
    env = navix.make("Navix-DoorKey-16x16-v0", observation_fn=navix.observations.rgb)

    @jax.jit
    def advance(timestep: Any, number: int) -> tuple[Any, jax.Array]:
        timestep = jax.vmap(env.step)(timestep, random_actions(number, len(keys), len(env.action_set)))
        return timestep, timestep.observation

    return jax.jit(jax.vmap(env.reset))(keys), advance


def xland_loop(keys: jax.Array) -> tuple[Any, Advance]:
    """Its renderer is jitted apart from its step, which is several times faster than the wrapper that it ships."""
    env, params = xminigrid.make("MiniGrid-DoorKey-16x16")
    env, draw = GymAutoResetWrapper(env), jax.jit(jax.vmap(img_obs._render_obs))

    @jax.jit
    def step(timestep: Any, number: int) -> Any:
        actions = random_actions(number, len(keys), env.num_actions(params))
        return jax.vmap(env.step, (None, 0, 0))(params, timestep, actions)

    def advance(timestep: Any, number: int) -> tuple[Any, jax.Array]:
        timestep = step(timestep, number)
        return timestep, draw(timestep.observation)

    return jax.jit(jax.vmap(env.reset, (None, 0)))(params, keys), advance


def peer_rate(state: Any, advance: Advance, shape: tuple[int, ...], seconds: float) -> Rate:
    numbers, frames = itertools.count(), jax.numpy.zeros(0)

    def work() -> None:
        nonlocal state, frames
        state, frames = jax.block_until_ready(advance(state, next(numbers)))

    result = rate(work, shape[0], seconds)
    if np.shape(frames) != shape or not np.asarray(frames)[-1].std():
        raise RuntimeError(f"Expected pictures of shape {shape}, and got {np.shape(frames)} or blank ones.")
    return result


def main(
    num_envs: Annotated[list[int], typer.Option(min=1, help="A batch size. Repeatable.")] = [256, 2048],  # noqa: B006
    seconds: Annotated[float, typer.Option(min=0.01, help="Time spent on each figure.")] = 2.0,
    out: Annotated[Path, typer.Option(help="Folder for peers.json.")] = Path("out/bench"),
) -> None:
    rows, fill = [], headline(fill_rate(seconds))
    print("| Peer | Frame | Batch | Its steps/s | maze_2d/hard | Ratio |\n|---|---|---|---|---|---|")
    for peer, side, loop in (("Navix", 128, navix_loop), ("XLand-MiniGrid", 224, xland_loop)):
        for size in num_envs:
            keys = jax.random.split(jax.random.key(0), size)
            theirs = headline(peer_rate(*loop(keys), (size, side, side, 3), seconds))
            ours = headline(Loop(vg.Batch(vg.make("maze_2d/hard", resolution=side), size)).measure(seconds))
            rows.append({"peer": peer, "side": side, "num_envs": size, "theirs": theirs, "ours": ours})
            print(f"| {peer} | {side} x {side} | {size:,} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.1f} |")
    print(f"\nDevice: {jax.devices()[0].device_kind}. Fill rate: {fill / 1e9:.1f} GB/s.")
    print(f"The target is a ratio of {PEERS_TARGET} at a batch of 256.")
    write_json(out / "peers.json", {"version": 1, "fill_rate": fill, "rows": rows})


if __name__ == "__main__":
    typer.run(main)
