"""256 of OpenEnv's clients play at once against `visgym-jax serve`, and some more are killed in mid-episode.

The server gives no answers away, so each client works its moves out on a copy of its own, made from the same seed.
"""

import asyncio
import multiprocessing
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
from openenv.core import GenericEnvClient

TASKS = ["maze_2d/easy", "jigsaw/easy", "matchstick_rotation/hard"]
EPISODES, DOOMED = 256, 32


async def play(url, task, seed, moves, everyone):
    async with GenericEnvClient(url, connect_timeout_s=60) as client:
        result = await client.reset(task=task, seed=seed)
        await everyone.wait()  # All episodes are under way at once.
        for move in moves:
            # A model would be sent result.observation["content"], which has the picture and the words.
            result = await client.step({"reply": f"My move is {move}"})
        return result.done and result.reward == 1


async def play_all(url, plans):
    everyone = asyncio.Barrier(len(plans))
    return await asyncio.gather(*(play(url, *plan, everyone) for plan in plans))


def linger(url, has_begun):
    """Begins episodes, and steps them until this process is killed."""

    async def main():
        clients = [GenericEnvClient(url, connect_timeout_s=60) for _ in range(DOOMED)]
        for client in clients:
            await client.connect()
            await client.reset()
        has_begun.set()
        while True:
            await asyncio.gather(*(client.step({"reply": "Let me think."}) for client in clients))
            await asyncio.sleep(0.2)

    asyncio.run(main())


def main():
    copies, plans = {task: gymnasium.make(f"visgym_jax:{task}") for task in TASKS}, []
    for seed in range(EPISODES):
        task = TASKS[seed % len(TASKS)]
        copies[task].reset(seed=seed)
        plans.append((task, seed, copies[task].solve()))

    command = [Path(sys.executable).with_name("visgym-jax"), "serve", *TASKS, "--port=0", f"--max-episodes={EPISODES}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, context = server.stdout.readline().split()[-1], multiprocessing.get_context("spawn")
            doomed = context.Process(target=linger, args=(url, has_begun := context.Event()))
            doomed.start()
            assert has_begun.wait(120)
            # Some play to the end while the others are killed. Then the server must have room for all again.
            killing = asyncio.to_thread(lambda: (time.sleep(1), doomed.kill(), doomed.join()))

            async def beside_the_killing():
                return (await asyncio.gather(play_all(url, plans[DOOMED:]), killing))[0]

            survivors = asyncio.run(beside_the_killing())
            time.sleep(1)
            started = time.perf_counter()
            wins = asyncio.run(play_all(url, plans))
            seconds = time.perf_counter() - started
        finally:
            server.terminate()
    print(f"While {DOOMED} clients were killed, {sum(survivors)} of {len(survivors)} others won.")
    print(f"Then {sum(wins)} of {EPISODES} won at once: {sum(len(x[2]) for x in plans)} steps in {seconds:.1f} s.")
    sys.exit(not all(survivors + wins))


if __name__ == "__main__":
    main()
