"""Gymnasium spaces of actions, and of pictures."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, write_to_shared_memory
from jaxtyping import UInt8

from visgym_jax.core.actions import ActionSet, ActionSpec
from visgym_jax.core.flat import FlatActions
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
        """Pads a picture with black to the whole frame, keeping it at the top left."""
        return np.pad(picture, [(0, whole - part) for whole, part in zip(self.shape, picture.shape, strict=True)])


# Gymnasium's vector environments gather observations through these two, and need them all in one shape.
@concatenate.register(PictureSpace)
def _stack(space: PictureSpace, items: Iterable[Picture], out: np.ndarray) -> np.ndarray:
    return np.stack([space.padded(item) for item in items], out=out)


@write_to_shared_memory.register(PictureSpace)
def _share(space: PictureSpace, index: int, value: Picture, shared_memory: Any) -> None:
    write_to_shared_memory.dispatch(gymnasium.spaces.Box)(space, index, space.padded(value), shared_memory)


class PayloadSpace(gymnasium.Space[Any]):
    """The payloads of one action: the second item of the tuple `(name, payload)`."""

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
        """The name of each kind of action."""
        return list(self.actions.names)

    def seed(self, seed: int | None = None) -> Any:
        """Seeds `sample`, in the spaces of payloads too."""
        result = super().seed(seed)
        for payloads in self._payloads:
            payloads.seed(int(self.np_random.integers(1 << 31)))
        return result

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        """Whether this is the text of a well-formed action."""
        pair = literals.read_pair(x)
        return pair is not None and pair[0] in self.actions.names and self[pair[0]].contains(pair[1])

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        """The text of a random action, which may be the stop."""
        return _sample_text(self.actions[self.np_random.integers(len(self.actions))], self)


class PartsSpace(gymnasium.spaces.Dict):
    """Well-formed actions as `{"name": ..., "args": ...}`: one, or one for each of `num_envs` slots.

    Its `Box` spans the arguments of all actions together, so it holds more than this space does.
    """

    def __init__(self, actions: ActionSet, num_envs: int | None = None) -> None:
        self.actions, self._leading = actions, () if num_envs is None else (num_envs,)
        low, high = np.array([arg.sampled for spec in actions for arg in spec.args] + [(0, 0)]).T
        args = gymnasium.spaces.Box(low.min(), high.max(), (actions.width,), np.float32)
        parts = {"name": gymnasium.spaces.Discrete(len(actions)), "args": args}
        super().__init__(parts if num_envs is None else {name: batch_space(x, num_envs) for name, x in parts.items()})

    def contains(self, x: Any) -> bool:
        if not super().contains(x):
            return False
        for name, args in zip(np.ravel(x["name"]), np.reshape(x["args"], (-1, self.actions.width)), strict=True):
            spec = self.actions[name]
            used = list(zip(spec.args, args.tolist(), strict=False))
            if not all(arg.low <= value <= arg.high and value == arg.kind(value) for arg, value in used):
                return False
            if spec.permutation and len({value for _, value in used}) < len(used):
                return False
        return True

    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        names = self.np_random.integers(len(self.actions), size=self._leading or None)
        args = np.zeros((*self._leading, self.actions.width), np.float32)
        for name, row in zip(np.ravel(names), args.reshape(-1, self.actions.width), strict=True):
            row[: len(self.actions[name].args)] = _sample_arguments(self.actions[name], self.np_random)
        return {"name": names, "args": args}


@batch_space.register(PartsSpace)
def _batch_parts(space: PartsSpace, n: int = 1) -> PartsSpace:
    return PartsSpace(space.actions, n)


def flat_space(flat: FlatActions) -> gymnasium.Space[Any]:
    if flat.is_discrete:
        return gymnasium.spaces.Discrete(flat.size)
    return gymnasium.spaces.Box(-1, 1, flat.shape, np.float32)


def _sample_text(spec: ActionSpec, space: gymnasium.Space[Any]) -> str:
    return literals.write(spec, _sample_arguments(spec, space.np_random))


def _sample_arguments(spec: ActionSpec, rng: np.random.Generator) -> list[float]:
    if spec.permutation:
        return (int(spec.args[0].low) + rng.permutation(len(spec.args))).tolist()
    return [
        int(rng.integers(int(arg.sampled[0]), int(arg.sampled[1]) + 1))
        if arg.kind is int
        else rng.uniform(*arg.sampled)
        for arg in spec.args
    ]
