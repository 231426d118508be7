"""Checks that users run: `visgym-jax check` on a device, and `check_task` on a task."""
