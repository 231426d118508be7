"""The colour task in words."""

from visgym_jax.tasks.colorization import Colorization, Colours
from visgym_jax.text.narrator import Narrator, Usage


class ColorizationNarrator(Narrator[Colorization, Colours]):
    def introduction(self, state: Colours, ascii: bool) -> str:
        wheel, photo = (
            ("On the left", "On the right") if self.env.settings.resolution is None else ("Above", "Below it")
        )
        return (
            f"{wheel} is a colour wheel, on which a small ring marks the colour now chosen. {photo} is a photo in "
            "which a circled disc has been repainted in that colour. Find the colour that the photo really had at the "
            "middle of the disc, and then stop. Both the hue and the saturation must be close."
        )

    def usage(self) -> dict[str, Usage]:
        rotate = "Change the hue by a whole number from -360 to 360. Positive goes clockwise: red, yellow, green, blue."
        saturate = (
            "Change the saturation by a whole number from -255 to 255. Positive goes away from the wheel's middle."
        )
        return {"rotate": Usage(rotate, [45]), "saturate": Usage(saturate, [-30])}
