"""The colour task in words."""

from visgym_jax.tasks.colorization import Colorization, Colours
from visgym_jax.text.narrator import Narrator, Usage


class ColorizationNarrator(Narrator[Colorization, Colours]):
    def introduction(self, state: Colours, ascii: bool) -> str:
        wheel, photo = (
            ("On the left", "On the right") if self.env.settings.resolution is None else ("Above", "Below it")
        )
        ring = " The grey band round the disc only hides the photo."
        has_ring = (self.task.region_radius or 0) > self.task.circle_size
        return (
            f"{wheel} is a colour wheel, on which a small ring marks the colour now chosen. {photo} is a photo in "
            f"which a circled disc has been repainted in that colour.{ring if has_ring else ''} Find the colour that "
            "the photo really had at the middle of the disc, and then stop. You win if sqrt((2 * hue error)^2 + "
            f"(saturation error)^2) is at most {int(self.task.threshold)}."
        )

    def usage(self) -> dict[str, Usage]:
        rotate = (
            "Change the hue by a whole number of degrees from -360 to 360. Positive goes clockwise: red, yellow, "
            "green, blue."
        )
        saturate = (
            "Change the saturation by a whole number from -255 to 255. It stays between 0, at the wheel's middle, and "
            "255, at its rim."
        )
        return {"rotate": Usage(rotate, [45]), "saturate": Usage(saturate, [-30])}
