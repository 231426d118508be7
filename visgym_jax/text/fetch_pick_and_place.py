"""Carrying the cube, in words."""

from visgym_jax.text.fetch_reach import FetchReachNarrator
from visgym_jax.text.narrator import Usage


class FetchPickAndPlaceNarrator(FetchReachNarrator):
    aim = (
        "Grip the dark grey cube, which is 5 cm wide. Bring its centre within {} cm of the red ball, which is only a "
        "marker, and stop while it is there. If the marker is in the air, keep hold of the cube."
    )

    def usage(self) -> dict[str, Usage]:
        meaning = (
            "0 opens the fingers, to 10 cm apart along y, and 1 closes them. They start closed, and keep their setting "
            "through later moves. Closing on the cube takes two steps, so send it twice before you lift."
        )
        return super().usage() | {"gripper": Usage(meaning, [0])}
