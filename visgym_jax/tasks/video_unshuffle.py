"""Put shuffled frames of a captioned clip in the order of time. In text, slots and ranks count from 1."""

import dataclasses
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, PRNGKeyArray, UInt8
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec
from visgym_jax.data.banks.bank import Bank
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.banks.opening import holding
from visgym_jax.data.banks.rows import FileBank
from visgym_jax.data.clips import MAX_FRAMES, ClipSource
from visgym_jax.data.clips.something import open_clips
from visgym_jax.data.scenes.bank import Generated
from visgym_jax.data.scenes.clips import Clips
from visgym_jax.data.scenes.things import decoded
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.permutations import Order, is_sorted, partly_sorted, read_order, rearrange_slots, slot_moves
from visgym_jax.tasks.photos import BankTask


class Reel(NamedTuple):
    photo: Int32[Array, ""]  # The bank's item: a clip.
    positions: Int32[Array, " frames"]  # The frames' numbers in the clip, in the order of time.
    order: Order  # The frame in each slot, from 0.


@dataclasses.dataclass(frozen=True)
class _Stored:
    video_id: str
    label: str
    shuffled_order: list[int]
    frame_positions: list[Annotated[int, Meta(ge=0, lt=MAX_FRAMES)]]


@dataclasses.dataclass(frozen=True)
class VideoUnshuffle(BankTask[Reel]):
    num_frames: Annotated[int, Meta(ge=2, le=16)] = 4

    Source: ClassVar[type] = ClipSource

    @property
    def moves(self) -> list[ActionSpec]:
        return slot_moves(self.num_frames)

    def dataset(self, source: ClipSource, view: Any, split: str | None) -> Dataset | None:
        return open_clips(source, self.num_frames, view, split)

    def recipe(self, source: ClipSource, view: Any) -> Clips:
        return Clips.of(view, self.num_frames, source.video_label)

    def form(self, view: Any) -> object:
        return self.num_frames, *view

    def is_resident(self, state: Reel) -> Bool[Array, ""]:
        """Also compares the frames, since a loaded state may name other ones than the bank chose from its file."""
        if not isinstance(self.bank, FileBank):
            return super().is_resident(state)
        return super().is_resident(state) & (self.lookup("positions", state.photo) == state.positions).all()

    def holds(self, states: Reel) -> Bool[np.ndarray, "..."]:
        if not isinstance(self.bank, FileBank):
            return super().holds(states)
        slots = self.bank.host_table.find(np.asarray(states.photo))
        return (slots >= 0) & (np.asarray(self.bank.arrays["positions"])[slots] == np.asarray(states.positions)).all(-1)

    def bank_for(self, states: Reel) -> Bank | None:
        positions = states.positions.reshape(-1, self.num_frames).tolist()
        wanted = dict(zip(np.ravel(states.photo).tolist(), positions, strict=True))
        return holding(self.bank, list(wanted), lambda clips, number, clip: clips.frames(number, wanted[clip]))

    def generate(self, key: PRNGKeyArray) -> Reel:
        draws = Draws.from_key(key)
        clip = self.bank.choose(draws)
        return Reel(clip, self.lookup("positions", clip), draws.permutation(self.num_frames).astype(jnp.int16))

    def ease(self, state: Reel, difficulty: Difficulty, key: PRNGKeyArray) -> Reel:
        """Leaves fewer frames shuffled."""
        return state._replace(order=partly_sorted(state.order, difficulty, key))

    def apply(self, state: Reel, action: Action) -> tuple[Reel, int]:
        return state._replace(order=rearrange_slots(state.order, action)), 0

    def solved(self, state: Reel) -> Bool[Array, ""]:
        return is_sorted(state.order)

    def load(self, init_state: dict[str, Any]) -> Reel:
        stored = convert(init_state, _Stored)
        clips, number = self.bank.entry(clip := self.bank.data.find(stored.video_id))
        if len(stored.frame_positions) != self.num_frames:
            raise ValueError(f"frame_positions must have {self.num_frames} entries, as num_frames says")
        order = read_order("shuffled_order", stored.shuffled_order, self.num_frames, first=1)
        if not isinstance(clips, Generated):
            clips.require(number, lambda number: clips.frames(number, stored.frame_positions))
        return Reel(jnp.int32(clip), jnp.array(stored.frame_positions), order)

    def caption(self, state: Reel) -> UInt8[Array, " bytes"]:
        return self.lookup("caption", state.photo).view(jnp.uint8)

    def label(self, state: Reel) -> str:
        clips, number = self.bank.entry(state.photo)
        return decoded(self.bank.resident("caption", number)) if isinstance(clips, Generated) else clips.caption(number)

    def dump(self, state: Reel) -> dict[str, Any]:
        return vars(
            _Stored(self.item_name(state), self.label(state), (state.order + 1).tolist(), state.positions.tolist())
        )

    def progress(self, state: Reel) -> dict[str, Any]:
        return {"order": (state.order + 1).tolist()}

    def info(self, state: Reel) -> dict[str, Any]:
        clip = {
            "video_id": self.item_name(state),
            "label": self.label(state),
            "tau": (np.argsort(state.order) + 1).tolist(),
        }
        return clip | {
            "shuffled_order": (state.order + 1).tolist(),
            "correct_order": list(range(1, self.num_frames + 1)),
        }
