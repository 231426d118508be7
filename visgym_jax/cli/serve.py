"""`visgym-jax serve`."""

from typing import Annotated, Any

import typer

from visgym_jax.chat.batch import TextBatch
from visgym_jax.cli.arguments import OptionTexts, TaskNames, progress_bar, read_options, read_tasks, reporting
from visgym_jax.cli.knobs import read_protocol, with_knobs
from visgym_jax.registry import make, options_for
from visgym_jax.validation import import_extra


@with_knobs(without=("history", "goal"))
def serve(
    tasks: TaskNames,
    option: OptionTexts = None,
    host: Annotated[
        str, typer.Option(help="Whoever can reach this address can play: there is no login.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_episodes: Annotated[int, typer.Option(min=1, max=4096, help="At once. Further clients are refused.")] = 256,
    lost_after: Annotated[
        float, typer.Option(min=1, help="Seconds after which a dead client's episode is freed.")
    ] = 120,
    shaping: Annotated[float, typer.Option(help="The reward for covering an episode's whole first distance.")] = 0,
    *,
    knobs: dict[str, Any],
) -> None:
    """Serve episodes to OpenEnv's clients, and step those that are under way together."""
    with reporting():
        protocol, options = read_protocol(knobs), options_for(read_tasks(tasks), read_options(option))
        import_extra("openenv", "serve")
        from visgym_jax.adapters import openenv

        with openenv.listen(host, port) as listener:
            chat = TextBatch([make(task, **own) for task, own in options.items()], shaping=shaping, **protocol.knobs)
            with progress_bar("Compiling", len(options)) as advance:
                for task in options:
                    openenv.compile_ahead(chat, task, max_episodes)
                    advance()
            with openenv.server(chat, max_episodes, lost_after) as server:
                address = f"[{host}]" if ":" in host else host
                print(f"Serving on http://{address}:{listener.getsockname()[1]}", flush=True)
                server.run([listener])
