"""verifiers loads a taskset from a module at the top level. With this file on the path, its id is `visgym-taskset`."""

from visgym_jax.adapters.verifiers import VisGymEnv, VisGymTaskset

__all__ = ["VisGymEnv", "VisGymTaskset"]
