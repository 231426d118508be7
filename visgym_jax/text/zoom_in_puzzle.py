"""The zoom puzzle in words."""

from visgym_jax.tasks.zoom_in_puzzle import Views, ZoomInPuzzle
from visgym_jax.text.narrator import Narrator, Usage
from visgym_jax.text.permutations import slots_direction, slots_usage


class ZoomInPuzzleNarrator(Narrator[ZoomInPuzzle, Views]):
    def introduction(self, state: Views, ascii: bool) -> str:
        count = self.task.num_zoom_views
        direction = slots_direction(self.env)
        return (
            f"The first tile, which has no number, is a whole photo. After it, {direction}, slots 1 to {count} show "
            f"magnified views of that photo in a random order. Sort the views so that slot 1 has the weakest "
            f"magnification and slot {count} the strongest, and then stop. The numbers stay with the slots when the "
            "views move."
        )

    def usage(self) -> dict[str, Usage]:
        return slots_usage(self.task.num_zoom_views, "view")
