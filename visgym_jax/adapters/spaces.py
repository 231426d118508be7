"""Gymnasium spaces of text actions, and of pictures."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, write_to_shared_memory
from jaxtyping import UInt8

from visgym_jax.core.actions import ActionSet, ActionSpec
from visgym_jax.text import literals

Picture = UInt8[np.ndarray, "height width 3"]


class PictureSpace(gymnasium.spaces.Box):
    """Frames of this shape, or smaller ones: a photo is shown without the padding that fills its frame."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(0, 255, shape, np.uint8)

    def contains(self, x: Any) -> bool:
        is_picture = isinstance(x, np.ndarray) and x.dtype == np.uint8 and x.shape[2:] == (3,)
        return is_picture and x.shape[0] <= self.shape[0] and x.shape[1] <= self.shape[1]

    def padded(self, picture: Picture) -> Picture:
        """At the top left of a whole frame, on black."""
        return np.pad(picture, [(0, whole - part) for whole, part in zip(self.shape, picture.shape, strict=True)])


# Gymnasium's vector environments gather observations through these two, and need them all in one shape.
@concatenate.register(PictureSpace)
def _stack(space: PictureSpace, items: Iterable[Picture], out: np.ndarray) -> np.ndarray:
    return np.stack([space.padded(item) for item in items], out=out)


@write_to_shared_memory.register(PictureSpace)
def _share(space: PictureSpace, index: int, value: Picture, shared_memory: Any) -> None:
    write_to_shared_memory.dispatch(gymnasium.spaces.Box)(space, index, space.padded(value), shared_memory)


class PayloadSpace(gymnasium.Space[Any]):
    """The second items that one action takes."""

    def __init__(self, spec: ActionSpec) -> None:
        super().__init__()
        self.spec = spec

    def contains(self, x: Any) -> bool:
        return literals.read_payload(self.spec, x.tolist() if hasattr(x, "tolist") else x) is not None

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        pair = literals.read_pair(_sample_text(self.spec, self))
        return pair and pair[1]


class ActionSpace(gymnasium.Space[str]):
    """Well-formed actions as text. `space[name]` is the space of one action's payloads."""

    def __init__(self, actions: ActionSet) -> None:
        super().__init__()
        self.actions = actions
        self._payloads = [PayloadSpace(spec) for spec in actions]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ActionSpace) and self.actions == other.actions

    def __getitem__(self, name: str) -> PayloadSpace:
        return self._payloads[self.actions.find(name)]

    def get_function_names(self) -> list[str]:
        return list(self.actions.names)

    def seed(self, seed: int | None = None) -> Any:
        result = super().seed(seed)
        for payloads in self._payloads:
            payloads.seed(int(self.np_random.integers(1 << 31)))
        return result

    def contains(self, x: Any) -> bool:
        pair = literals.read_pair(x)
        return pair is not None and pair[0] in self.actions.names and self[pair[0]].contains(pair[1])

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return _sample_text(self.actions[self.np_random.integers(len(self.actions))], self)


def _sample_text(spec: ActionSpec, space: gymnasium.Space[Any]) -> str:
    rng = space.np_random
    if spec.permutation:
        return literals.write(spec, (int(spec.args[0].low) + rng.permutation(len(spec.args))).tolist())
    values = [
        int(rng.integers(int(arg.sampled[0]), int(arg.sampled[1]) + 1))
        if arg.kind is int
        else rng.uniform(*arg.sampled)
        for arg in spec.args
    ]
    return literals.write(spec, values)
