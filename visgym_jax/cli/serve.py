"""`visgym-jax serve`."""

from typing import Annotated, Any

import typer

from visgym_jax.chat.referee import Referee
from visgym_jax.cli.arguments import OptionTexts, TaskNames, progress_bar, read_options, read_tasks, reporting
from visgym_jax.cli.knobs import read_protocol, with_knobs
from visgym_jax.support.validation import import_extra


@with_knobs(without=("history",))
def serve(
    tasks: TaskNames,
    option: OptionTexts = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=VALUE]",
            help="Lets clients choose: difficulty, init_state, or a value such as split=test. Repeatable.",
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Whoever can reach this address can play: there is no login.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_episodes: Annotated[int, typer.Option(min=1, max=4096, help="At once. Further clients are refused.")] = 256,
    lost_after: Annotated[
        float, typer.Option(min=1, help="Seconds after which a dead client's episode is freed.")
    ] = 120,
    shaping: Annotated[float, typer.Option(help="The reward for covering an episode's whole first distance.")] = 0,
    format_penalty: Annotated[float, typer.Option(help="The cost of a reply with no action.")] = 0,
    *,
    knobs: dict[str, Any],
) -> None:
    """Serve episodes to OpenEnv's clients."""
    with reporting():
        protocol, task_ids, options = read_protocol(knobs), read_tasks(tasks), read_options(option)
        choices: dict[str, list[Any]] = {}
        for text in allow or ():
            choices.setdefault(text.partition("=")[0], []).extend(read_options([text]).values() if "=" in text else ())
        import_extra("openenv", "serve")
        from visgym_jax.adapters import openenv

        with openenv.listen(host, port) as listener:
            referee = Referee(task_ids, shaping=shaping, format_penalty=format_penalty, **protocol.knobs, **options)
            allowed = openenv.Allowed(referee, choices)
            with progress_bar("Compiling", len(rows := list(allowed.samples()))) as advance:
                for row in rows:
                    openenv.compile_ahead(referee, row)
                    advance()
            address = f"[{host}]" if ":" in host else host
            print(f"Serving on http://{address}:{listener.getsockname()[1]}", flush=True)
            openenv.server(allowed, max_episodes, lost_after).run([listener])
