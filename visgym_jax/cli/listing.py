"""`visgym-jax list`."""

from rich.console import Console
from rich.table import Column, Table

from visgym_jax.registry import describe, task_ids


def list_tasks() -> None:
    """List the tasks, with each preset's frame, step cap, actions and options."""
    columns = (Column(name, no_wrap=True) for name in ("Task", "Frame", "Cap"))
    table = Table(*columns, "Actions", Column("Options", overflow="fold"), box=None, pad_edge=False)
    for task_id in task_ids():
        env = describe(task_id)
        options = ", ".join(f"{name}={value}" for name, value in env.rules.options.items())
        frame = "{}x{}".format(*env.frame_shape)
        table.add_row(task_id, frame, str(env.max_steps), ", ".join(env.actions.names), options)
    Console(markup=False).print(table)
