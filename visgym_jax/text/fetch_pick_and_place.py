"""Carrying the cube, in words."""

from visgym_jax.text.fetch_reach import FetchReachNarrator
from visgym_jax.text.narrator import Usage


class FetchPickAndPlaceNarrator(FetchReachNarrator):
    aim = (
        "Grip the dark grey cube, bring it to the red ball, which is only a marker, and stop while it is there. If the "
        "marker is in the air, keep hold of the cube."
    )

    def usage(self) -> dict[str, Usage]:
        meaning = "0 opens the fingers and 1 closes them. They keep that setting through later moves."
        return super().usage() | {"gripper": Usage(meaning, [0])}
