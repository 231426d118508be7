"""The shuffled clip in words."""

from visgym_jax.tasks.video_unshuffle import Reel, VideoUnshuffle
from visgym_jax.text.narrator import Narrator, Usage
from visgym_jax.text.permutations import slots_direction, slots_usage


class VideoUnshuffleNarrator(Narrator[VideoUnshuffle, Reel]):
    def introduction(self, state: Reel, ascii: bool) -> str:
        count = self.task.num_frames
        return (
            f"Slots 1 to {count}, {slots_direction(self.env)}, show frames of one clip in a random order. Its "
            f'caption is: "{self.task.label(state)}". Sort the frames so that slot 1 has the earliest and slot '
            f"{count} the latest, and then stop. The numbers stay with the slots when the frames move."
        )

    def usage(self) -> dict[str, Usage]:
        return slots_usage(self.task.num_frames, "frame")
