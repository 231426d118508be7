"""A taskset for `verifiers`, and the environment that plays it. It needs the extra `verifiers`."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import verifiers.v1 as vf
from msgspec import structs
from verifiers.v1.harnesses.null import NullHarnessConfig

from visgym_jax.adapters.seat import Seat, referee_for
from visgym_jax.host.rows import Row, read_row

__all__ = ["VisGymEnv", "VisGymTaskset"]


class VisGymConfig(vf.TasksetConfig):
    tasks: list[str] = ["maze_2d/easy"]  # noqa: RUF012
    """Ids. A row that names none gets the one that its seed chooses."""
    chat: dict[str, Any] = {}  # noqa: RUF012
    """Any keywords of `TextBatch`."""
    rows: Path | None = None
    """A file with a row of JSON on each line. Without one, the rows are the seeds from 0 on, without end."""


class VisGymData(vf.TaskData):
    config: dict[str, Any]
    row: dict[str, Any]


class VisGymTask(vf.Task[VisGymData, vf.State, vf.TaskConfig]):
    pass


class VisGymTaskset(vf.Taskset[VisGymTask, VisGymConfig]):
    @property
    def INFINITE(self) -> bool:
        return self.config.rows is None

    def load(self) -> Iterator[VisGymTask]:
        config = self.config.chat | {"task": self.config.tasks}
        system = referee_for(config, "verifiers").protocol.system
        for row in _rows(self.config.rows):
            yield VisGymTask(VisGymData(system_prompt=system, config=config, row=structs.asdict(row)), self.config.task)


class VisGymEnvConfig(vf.EnvConfig):
    # The model only talks, so it needs no tools and no sandbox.
    player: vf.AgentConfig = vf.AgentConfig(harness=NullHarnessConfig(id="null"), runtime=vf.SubprocessConfig())


class VisGymEnv(vf.Env[VisGymEnvConfig]):
    """The reward is the sum of the turns' `shaped_reward`, and the metric `success` is the paper's 0 or 1."""

    async def run(self, task: VisGymTask, agents: Any) -> None:
        seat = Seat(referee_for(task.data.config, "verifiers"))
        turn = seat.reset(Row(**task.data.row))
        async with agents.player.interaction(task) as interaction:
            while not turn.done:
                segment = await interaction.turn([vf.UserMessage(content=turn.told)])
                if segment.terminated:
                    break
                turn = seat.step(segment.last_reply)
        interaction.trace.record_reward("reward", seat.earned)
        interaction.trace.record_metric("success", turn.reward)


def _rows(path: Path | None) -> Iterator[Row]:
    if path is None:
        yield from (Row(seed=seed) for seed in itertools.count())
        return
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                yield read_row(json.loads(line), other_columns=True)
        except ValueError as error:
            raise ValueError(f"Line {number} of {path}: {error}") from None
