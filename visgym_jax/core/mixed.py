"""Several tasks in one batch, as fixed groups of slots, so that each slot pays only for its own task."""

import dataclasses
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int, Int32, PRNGKeyArray, UInt8

from visgym_jax.core.actions import Action, require_actions
from visgym_jax.core.batch import Batch, BatchState, Frames, read_parents, require_room, with_new_episodes
from visgym_jax.core.codec import Codec
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, Step
from visgym_jax.core.instances import read_difficulty, require_begun
from visgym_jax.runtime.entries import entry, program
from visgym_jax.runtime.forks import require_threads

T = TypeVar("T")


class MixedState(NamedTuple):
    """The state of a `MixedBatch`."""

    groups: tuple[BatchState, ...]

    @property
    def episodes(self) -> tuple[State, ...]:
        """A stack of states for each task."""
        return tuple(group.episodes for group in self.groups)

    @property
    def tasks(self) -> Int32[np.ndarray, " num_envs"]:
        """Each slot's index in `MixedBatch.envs`."""
        return np.repeat(np.arange(len(self.groups), dtype=np.int32), [len(group.slots) for group in self.groups])


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, eq=False)
class MixedBatch:
    """Like a `Batch`. Actions, rewards and frames run over all slots, group after group; states stay a tuple.

    An action's `name` counts in its own task's actions, and `args` is as wide as the widest task's.
    """

    envs: Sequence[Env]  #: One for each task.
    sizes: Sequence[int]  #: The number of slots that each has.
    auto_reset: bool = True
    pixels: bool = True
    group_size: int = 1
    shaping: float = 0.0

    def __post_init__(self) -> None:
        if not self.envs or len(self.envs) != len(self.sizes):
            raise ValueError(
                f"Each task needs a size, but there are {len(self.envs)} and {len(self.sizes)}. "
                "Write MixedBatch([first, second], [64, 64])."
            )
        object.__setattr__(self, "envs", [group.env for group in self.groups])

    def tree_flatten(self) -> tuple[tuple[Env, ...], tuple[Any, ...]]:
        require_threads()  # As in `Batch`.
        return tuple(self.envs), (tuple(self.sizes), self.auto_reset, self.pixels, self.group_size, self.shaping)

    @classmethod
    def tree_unflatten(cls, options: tuple[Any, ...], envs: tuple[Env, ...]) -> "MixedBatch":
        return cls(envs, *options)

    @property
    def num_envs(self) -> int:
        """The slots of all tasks together."""
        return sum(self.sizes)

    @property
    def groups(self) -> list[Batch]:
        shared = self.auto_reset, False, self.group_size, self.shaping
        return [Batch(env, size, *shared) for env, size in zip(self.envs, self.sizes, strict=True)]

    @property
    def codec(self) -> Codec:
        """As `Batch.codec`."""
        return Codec.of(tuple(env.actions for env in self.envs), tuple(self.sizes))

    def reset(
        self,
        key: PRNGKeyArray,
        state: MixedState | None = None,
        mask: Bool[Array, " num_envs"] | None = None,
        *,
        difficulty: ArrayLike | None = None,
        levels: Sequence[State] | None = None,
    ) -> tuple[MixedState, Step]:
        """As `Batch.reset`. `levels` has a stack for each task."""
        if state is None:
            require_room(self.groups, self.pixels, key)
        if difficulty is not None:
            difficulty = read_difficulty(difficulty, (self._edges(state)[-1],))
        state, step = self.serving(state, levels)._reset(key, state, mask, difficulty, levels)
        for env, own in zip(self.envs, state.episodes, strict=True):
            require_begun(env.id, own)
        return state, step

    @program
    def _reset(
        self,
        key: PRNGKeyArray,
        state: MixedState | None,
        mask: Array | None,
        difficulty: Array | None,
        levels: Sequence[State] | None,
    ) -> tuple[MixedState, Step]:
        if mask is not None and (mask := jnp.asarray(mask)).shape != (size := self._edges(state)[-1],):
            raise ValueError(f"The mask has shape {mask.shape}, but the batch has {size} slots. Pass a flag for each.")
        states, starts = self._each(state and state.groups, "states"), self._each(levels, "levels")
        masks, difficulties = self.split(mask, state), self.split(difficulty, state)
        results = [
            group.reset(jax.random.fold_in(key, n), states[n], masks[n], difficulty=difficulties[n], levels=starts[n])
            for n, group in enumerate(self.groups)
        ]
        return self._joined(results)

    def step(
        self, state: MixedState, actions: Action, *, levels: Sequence[State] | None = None
    ) -> tuple[MixedState, Step]:
        """As `Batch.step`. `levels` has a stack for each task."""
        self._require(state)
        return self.serving(state, levels)._step(state, actions, levels)

    @entry
    def fork(self, state: MixedState, parents: Int[ArrayLike, " num_envs"], key: PRNGKeyArray) -> MixedState:
        """As `Batch.fork`. `parents` counts over all slots, and each must be of its child's task."""
        edges = self._edges(state)
        parts = self.split(read_parents(parents, np.diff(edges).tolist()), state)
        each = enumerate(zip(self.groups, state.groups, parts, strict=True))
        return MixedState(tuple(x.fork(own, at - edges[n], jax.random.fold_in(key, n)) for n, (x, own, at) in each))

    def serving(self, state: MixedState | None, levels: Sequence[State] | None = None) -> "MixedBatch":
        """As `Batch.serving`."""
        if state is not None:
            self._require(state)
        each = zip(self.envs, self._each(state and state.episodes, "states"), self._each(levels, "levels"), strict=True)
        return self._with([env.serving(*stacks) for env, *stacks in each])

    def _with(self, envs: list[Env]) -> "MixedBatch":
        return self if envs == self.envs else dataclasses.replace(self, envs=envs)

    @program
    def _step(self, state: MixedState, actions: Action, levels: Sequence[State] | None) -> tuple[MixedState, Step]:
        require_actions(actions, max(env.actions.width for env in self.envs), (self._edges(state)[-1],))
        each = zip(self.envs, state.groups, self.split(actions, state), self._each(levels, "levels"), strict=True)
        results = [
            Batch(env, len(own.slots), False, False, shaping=self.shaping).step(
                own, Action(name, args[:, : env.actions.width]), levels=starts
            )
            for env, own, (name, args), starts in each
        ]
        drawn = [n for n, own in enumerate(self._each(levels, "levels")) if own is None and self.auto_reset]
        ended = [(self.envs[n], results[n][0], results[n][1].done) for n in drawn]
        for n, own in zip(drawn, with_new_episodes(ended) if ended else [], strict=True):
            results[n] = own, results[n][1]
        return self._joined(results)

    @entry
    def set_difficulty(self, state: MixedState, difficulty: ArrayLike) -> MixedState:
        """As `Batch.set_difficulty`."""
        self._require(state)
        parts = self.split(read_difficulty(difficulty, (self._edges(state)[-1],)), state)
        return MixedState(tuple(map(Batch.set_difficulty, self.groups, state.groups, parts)))

    def split(self, tree: T, state: MixedState | None) -> list[T]:
        """Each group's part of arrays that run over all slots."""
        spans = itertools.starmap(slice, itertools.pairwise(self._edges(state)))
        return [jax.tree.map(operator.itemgetter(span), tree) for span in spans]

    @program
    def sample_actions(self, key: PRNGKeyArray, state: MixedState) -> Action:
        """As `Batch.sample_actions`."""
        self._require(state)
        pairs = enumerate(zip(self.groups, state.groups, strict=True))
        return self.join([group.sample_actions(jax.random.fold_in(key, n), own) for n, (group, own) in pairs])

    def oracle(self, state: MixedState) -> Action:
        """As `Batch.oracle`."""
        self._require(state)
        return self.serving(state)._oracle(state)

    @program
    def _oracle(self, state: MixedState) -> Action:
        return self.join([group.oracle(own) for group, own in zip(self.groups, state.groups, strict=True)])

    def distance(self, state: MixedState) -> Float32[Array, " num_envs"]:
        """As `Batch.distance`."""
        self._require(state)
        return _end_to_end(*map(Batch.distance, self.groups, state.groups))

    def caption(self, state: MixedState) -> UInt8[Array, "num_envs bytes"]:
        """As `Batch.caption`."""
        self._require(state)
        return _end_to_end(*map(Batch.caption, self.groups, state.groups))

    @entry
    def join(self, actions: Sequence[Action]) -> Action:
        """One action for each slot, from those of each group."""
        self._require_each(actions, "actions")
        for env, own in zip(self.envs, actions, strict=True):
            require_actions(own, env.actions.width, leading=None)
        width = max(env.actions.width for env in self.envs)
        padded = [own._replace(args=jnp.pad(own.args, ((0, 0), (0, width - own.args.shape[1])))) for own in actions]
        return jax.tree.map(_end_to_end, *padded)

    def render(self, episodes: Sequence[State]) -> Frames:
        """As `Batch.render`, given a stack for each task."""
        if len(shapes := {env.frame_shape: env.id for env in self.envs}) > 1:
            raise ValueError(
                f"Tasks in one batch need one resolution, but their frames are {shapes}. Make each with resolution=128."
            )
        self._require_each(episodes, "states")
        return self.serving(None, episodes)._render(episodes)

    @program
    def _render(self, episodes: Sequence[State]) -> Frames:
        return _end_to_end(*(group.render(own) for group, own in zip(self.groups, episodes, strict=True)))

    def refresh(
        self, state: MixedState, key: PRNGKeyArray, keep: Sequence[State] | None = None
    ) -> tuple["MixedBatch", MixedState]:
        """As `Batch.refresh`. `keep` has a stack for each task."""
        self._require(state)
        each = zip(self.groups, state.groups, self._each(keep, "states"), strict=True)
        return self._with([group.refresh(own, key, kept)[0].env for group, own, kept in each]), state

    def _edges(self, state: MixedState | None) -> list[int]:
        """The first slot of each group, and then the total. Under `shard_map`, a state has only some of the slots."""
        if state is not None:
            self._require(state)
        return [0, *itertools.accumulate(self.sizes if state is None else [len(own.slots) for own in state.groups])]

    def _each(self, groups: Sequence[Any] | None, what: str) -> Sequence[Any]:
        if groups is None:
            return [None] * len(self.envs)
        self._require_each(groups, what)
        return groups

    def _require(self, state: MixedState) -> None:
        if not isinstance(state, MixedState):
            raise ValueError(f"Expected the state that this batch's reset(key) gives, not a {type(state).__name__}.")
        self._require_each(state.groups, "states")

    def _require_each(self, groups: Sequence[Any], what: str) -> None:
        if isinstance(groups, State | Action) or len(groups) != len(self.envs):
            order = ", ".join(env.id for env in self.envs)
            raise ValueError(f"Expected a stack of {what} for each of this batch's tasks, in the order {order}.")

    def _joined(self, results: Sequence[tuple[BatchState, Step]]) -> tuple[MixedState, Step]:
        state = MixedState(tuple(own for own, _ in results))
        step = jax.tree.map(_end_to_end, *(own._replace(final_state=None) for _, own in results))
        frames = self.render(state.episodes) if self.pixels else None
        return state, step._replace(observation=frames, final_state=tuple(own.final_state for _, own in results))


def _end_to_end(*arrays: Array) -> Array:
    return jnp.concatenate(arrays)
