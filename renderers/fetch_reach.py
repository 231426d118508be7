"""The arm with its fingers shut."""

from visgym_jax.renderers.arm import ArmRenderer
from visgym_jax.tasks.arm import Arm


class FetchReachRenderer(ArmRenderer):
    def openings(self, state: Arm) -> tuple[int, int]:
        return 0, 0
