"""A vectorised environment: many episodes side by side, each in a numbered slot, with auto-reset."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int, Int32, PRNGKeyArray, UInt8, UInt32

from visgym_jax.core.actions import Action, require_actions
from visgym_jax.core.codec import Codec
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, Step, pick
from visgym_jax.core.instances import read_difficulty, require_begun
from visgym_jax.core.restarts import Restart, restarted, started_from
from visgym_jax.core.shaping import read_shaping, shaped_reward
from visgym_jax.core.windows import refreshed
from visgym_jax.runtime.devices import Device, default_device, using
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import entry, program
from visgym_jax.runtime.forks import require_threads
from visgym_jax.runtime.limits import memory_of
from visgym_jax.runtime.recycling import Recycler

Frames = UInt8[Array, "num_envs height width 3"]

MAX_ENVS = 1 << 30
_RECYCLE_FROM = 1 << 20  # Bytes. The allocator reuses smaller buffers by itself.
# If this many more batches of frames would fit in memory, and two copies of the banks, `require_room` skips compiling
# the renderer to measure its temporary buffers.
_MOST_TEMPORARY = 64


class BatchState(NamedTuple):
    """Every leaf has one entry per slot, so the whole tree shards along its first axis."""

    episodes: State  #: The slots' states, stacked.
    slots: Int32[Array, " num_envs"]  #: Each slot's number in the whole batch.
    seeds: UInt32[Array, "num_envs 2"]  #: Derived from the reset key and the number of the slot's group.
    counts: Int32[Array, " num_envs"]  #: Episodes begun in the slot.
    difficulty: Float32[Array, " num_envs"]  #: The difficulty of the slot's next episodes.
    #: With shaping, the distance at which each episode began, once it has taken a step.
    first_distances: Float32[Array, " num_envs"] | None = None


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """`num_envs` episodes of `env`.

    Episode k of slot i depends only on the key, i, k, the slot's difficulty and the bank's resident items.

    Attributes:
        auto_reset: Whether a slot starts a fresh instance in the step that ends its episode. The reward and the flags
            of that step are the old episode's, and so is `step.final_state`; the frame is the new one's.
        pixels: Whether `step.observation` holds the frames, or is None.
        group_size: So many neighbouring slots play the same sequence of instances, each at its own pace.
        shaping: What `step.shaped_reward` pays for covering an episode's whole first distance.
    """

    env: Env
    num_envs: int
    auto_reset: bool = True
    pixels: bool = True
    group_size: int = 1
    shaping: float = 0.0

    def __post_init__(self) -> None:
        for name, count in (("num_envs", self.num_envs), ("group_size", self.group_size)):
            if isinstance(count, bool) or not (isinstance(count, int | np.integer) and 1 <= count <= MAX_ENVS):
                raise ValueError(f"{name} must be a whole number from 1 to {MAX_ENVS:,}, not {count!r}.")
        if self.num_envs % self.group_size:
            raise ValueError(f"{self.num_envs} slots cannot be divided into groups of group_size={self.group_size}.")
        object.__setattr__(self, "shaping", read_shaping(self.shaping))
        if isinstance(self.env, str):
            raise ValueError(f"A batch takes an environment, not its id. Pass vg.make({self.env!r}).")
        object.__setattr__(self, "env", for_a_batch(self.env))

    def tree_flatten(self) -> tuple[tuple[Env], tuple[Any, ...]]:
        # When a batch is passed to a user's jitted function, this is the only code of ours that runs.
        require_threads()
        return (self.env,), (self.num_envs, self.auto_reset, self.pixels, self.group_size, self.shaping)

    @classmethod
    def tree_unflatten(cls, options: tuple[Any, ...], children: tuple[Env]) -> "Batch":
        return cls(children[0], *options)

    @property
    def codec(self) -> Codec:
        """The actions as rows of indices, in one space that all presets share."""
        return Codec.of((self.env.actions,), (self.num_envs,))

    def reset(
        self,
        key: PRNGKeyArray,
        state: BatchState | None = None,
        mask: Bool[Array, " num_envs"] | None = None,
        *,
        difficulty: ArrayLike | None = None,
        levels: State | None = None,
    ) -> tuple[BatchState, Step]:
        """Starts every slot; or, given a `state`, starts the next episode in the slots of `mask` (by default all).

        Those slots take on the `difficulty`, which is one number or one for each slot. Given `levels`, a stack with a
        state for each slot, they start from those in place of new instances.
        """
        if state is None and mask is not None:
            raise ValueError("A mask needs the state whose other slots are kept: batch.reset(key, state, mask).")
        if state is None:
            require_room([self], self.pixels, key)
        else:
            self._require(state)
        shape = (self.num_envs,) if state is None else state.slots.shape
        difficulty = None if difficulty is None else read_difficulty(difficulty, shape)
        served = self.serving(state, levels)
        state, step = self._reset(key, state, mask, difficulty, levels)
        require_begun(self.env.id, state.episodes)
        return self._with_frames(served.env, state, step)

    def step(self, state: BatchState, actions: Action, *, levels: State | None = None) -> tuple[BatchState, Step]:
        """Steps every slot. Given `levels`, a stack with a state for each slot, slots that end restart from those."""
        served = self.serving(state, levels)
        return self._with_frames(served.env, *served._step(state, actions, levels))

    def fork(self, state: BatchState, parents: Int[ArrayLike, " num_envs"], key: PRNGKeyArray) -> BatchState:
        """Slot i goes on from slot `parents[i]` as it stands. Its later episodes come from `key`, and are its own.

        `parents` counts along `state`, so under `shard_map` each device forks among its own slots.
        """
        self._require(state)
        return self._fork(state, read_parents(parents, [len(state.slots)]), key)

    @program
    def _fork(self, state: BatchState, parents: Int32[Array, " num_envs"], key: PRNGKeyArray) -> BatchState:
        episodes, first = pick((state.episodes, state.first_distances), parents)
        return self._reseeded(state._replace(episodes=episodes, first_distances=first), key, state.slots >= 0)

    def serving(self, state: BatchState | None, levels: State | None = None) -> "Batch":
        """This batch with the items of these states resident too. Inside a jit, nothing can be loaded."""
        env = self.env.serving(getattr(state, "episodes", None), levels)
        return self if env is self.env else dataclasses.replace(self, env=env)

    @entry
    def set_difficulty(self, state: BatchState, difficulty: ArrayLike) -> BatchState:
        """Sets the difficulty from each slot's next episode on. It is one number, or one for each slot."""
        self._require(state)
        return _with_difficulty(state, read_difficulty(difficulty, state.slots.shape))

    @program
    def sample_actions(self, key: PRNGKeyArray, state: BatchState) -> Action:
        """For each slot, a random well-formed action that is not a stop."""
        self._require(state)
        draws = Draws.from_key(key)
        return jax.vmap(lambda slot: self.env.actions.sample(draws.fork(slot)))(state.slots)

    def oracle(self, state: BatchState) -> Action:
        """`Env.oracle` for each slot."""
        return self.serving(state)._each(Env.oracle, state)

    def distance(self, state: BatchState) -> Float32[Array, " num_envs"]:
        """`Env.distance` for each slot."""
        return self.serving(state)._each(Env.distance, state)

    def caption(self, state: BatchState) -> UInt8[Array, "num_envs bytes"]:
        """`Env.caption` for each slot."""
        return self.serving(state)._each(Env.caption, state)

    def render(self, episodes: State) -> Frames:
        """Draws a stack of states, such as `state.episodes` or `step.final_state`."""
        # `_draw` makes the full check, once per trace.
        if not isinstance(episodes, State) or np.ndim(episodes.steps) != 1:
            self.env.layout.require(episodes, axes=1)
        return self._frames(self.env.for_states(episodes), episodes)

    def _frames(self, env: Env, episodes: State) -> Frames:
        steps, shape = episodes.steps, (len(episodes.steps), *self.env.frame_shape)
        if math.prod(shape) >= _RECYCLE_FROM and _runs_eagerly_on_cpu(steps):
            return self._recycler.draw(shape, functools.partial(_draw, env, episodes))
        return _draw(env, episodes, None)

    def refresh(self, state: BatchState, key: PRNGKeyArray, keep: State | None = None) -> tuple["Batch", BatchState]:
        """Moves a window of files on, outside jit. Without a window it does nothing, and may be called anywhere.

        What the episodes use stays resident, and so does what `keep` uses. Both may have any leading axes.
        """
        self._require(state, axes=None)
        env = refreshed(self.env, key, state.episodes, keep)
        return self if env is self.env else dataclasses.replace(self, env=env), state

    @program
    def blank(self) -> BatchState:
        """A state of zeros, in which no slot has begun."""
        episodes = jax.tree.map(lambda leaf: jnp.zeros((self.num_envs, *leaf.shape), leaf.dtype), self.env.state_shapes)
        slots = jnp.arange(self.num_envs, dtype=jnp.int32)
        seeds, difficulty = jnp.zeros((self.num_envs, 2), jnp.uint32), jnp.ones(self.num_envs, jnp.float32)
        first_distances = jnp.zeros_like(difficulty) if self.shaping else None
        return BatchState(episodes, slots, seeds, jnp.zeros_like(slots), difficulty, first_distances)

    @functools.partial(program, static_argnums=1)
    def _each(self, method: Callable[[Env, State], Any], state: BatchState) -> Any:
        self._require(state)
        return jax.vmap(method, (None, 0))(self.env, state.episodes)

    @functools.cached_property
    def _recycler(self) -> Recycler:
        return Recycler()

    def _require(self, state: BatchState, axes: int | None = 1) -> None:
        """Checks the state but not its number of slots, since under `shard_map` each device has only some of them."""
        if not isinstance(state, BatchState):
            raise ValueError(f"Expected the state that batch.reset(key) gives, not a {type(state).__name__}.")
        self.env.layout.require(state.episodes, axes)
        if self.shaping and state.first_distances is None:
            raise ValueError("A batch with shaping needs a state from the reset of a batch with shaping.")

    def _reseeded(self, state: BatchState, key: PRNGKeyArray, mask: Bool[Array, " num_envs"]) -> BatchState:
        """Gives the slots of `mask` new sequences of instances. Those of a group must also count from one number."""
        draws = Draws.from_key(key)
        seeds = jax.vmap(lambda group: draws.fork(group).seed)(state.slots // self.group_size)
        counts = jnp.where(mask, 0, state.counts) if self.group_size > 1 else state.counts
        return state._replace(seeds=jnp.where(mask[:, None], seeds, state.seeds), counts=counts)

    def _with_frames(self, env: Env, state: BatchState, step: Step) -> tuple[BatchState, Step]:
        return state, step._replace(observation=self._frames(env, state.episodes) if self.pixels else None)

    @program
    def _reset(
        self,
        key: PRNGKeyArray,
        state: BatchState | None,
        mask: Array | None,
        difficulty: Array | None,
        levels: State | None,
    ) -> tuple[BatchState, Step]:
        state = self.blank() if state is None else state
        mask = jnp.ones_like(state.slots, bool) if mask is None else jnp.asarray(mask, bool)
        if mask.shape != state.slots.shape:
            raise ValueError(
                f"The mask has shape {mask.shape}, but the batch has {len(state.slots)} slots. Pass one flag for each."
            )
        if difficulty is not None:
            state = state._replace(difficulty=jnp.where(mask, difficulty, state.difficulty))
        state = _restart(self.env, self._reseeded(state, key, mask), mask, levels)
        episodes, zeros = state.episodes, jnp.zeros_like(state.counts)
        step = Step(zeros.astype(jnp.float32), episodes.terminated, episodes.truncated, zeros, zeros, None, episodes)
        return state, step._replace(bonus=step.reward if self.shaping else None)

    @program
    def _step(self, state: BatchState, actions: Action, levels: State | None) -> tuple[BatchState, Step]:
        self._require(state)
        require_actions(actions, self.env.actions.width, state.slots.shape)
        episodes, step = jax.vmap(self.env.step)(state.episodes, actions)
        if self.shaping:
            before, after = map(jax.vmap(self.env.distance), (state.episodes, episodes))
            first = jnp.where(state.episodes.steps == 0, before, cast(Array, state.first_distances))
            bonus = shaped_reward(0, self.shaping, before, after, first)
            state, step = state._replace(first_distances=first), step._replace(bonus=bonus)
        state = state._replace(episodes=episodes)
        if self.auto_reset or levels is not None:
            state = _restart(self.env, state, step.done, levels)
        return state, step._replace(final_state=episodes)


@entry
def read_parents(parents: Int[ArrayLike, " num_envs"], sizes: Sequence[int]) -> Int32[Array, " num_envs"]:
    """`sizes` are the tasks' numbers of slots. A parent outside its child's task is refused, or if traced, ignored."""
    ends, found = np.cumsum(sizes).repeat(sizes), parents if isinstance(parents, jax.Array) else np.asarray(parents)
    if found.shape != ends.shape or found.dtype.kind not in "iu":
        raise ValueError(
            f"Expected a whole number for each of {len(ends)} slots, not {found.dtype}{list(found.shape)}."
        )
    fits = (found >= ends - np.repeat(sizes, sizes)) & (found < ends)
    if not isinstance(fits, jax.core.Tracer) and not fits.all():
        slot = int(fits.argmin())
        raise ValueError(f"Slot {slot} cannot go on from slot {found[slot]}: there is no such slot of the same task.")
    return jnp.where(fits, found, np.arange(len(ends))).astype(jnp.int32)


def for_a_batch(env: Env) -> Env:
    """Returns `env` on the default device, with its data loaded: all of it, unless its bank has a window."""
    # JAX also unflattens batches with placeholder leaves.
    return env.on_default_device.whole if isinstance(env, Env) else env


@entry
def require_room(batches: Sequence[Batch], pixels: bool, key: PRNGKeyArray) -> None:
    """Raises if resetting these batches with `key` would exceed their device's memory.

    States and frames count twice, because a step holds the old and the new ones at once.
    """

    def size_of(leaves: Iterable[Any]) -> int:
        return sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)

    if (device := _eager_device(key)) is None:
        return
    states = sum(int(batch.num_envs) * size_of(jax.tree.leaves(batch.env.state_shapes)) for batch in batches)
    frames = pixels * sum(int(batch.num_envs) * math.prod(batch.env.frame_shape) for batch in batches)
    banks = size_of({id(leaf): leaf for leaf in jax.tree.leaves(batches)}.values())  # Batches may share a bank.
    needed, memory = 2 * (states + frames) + banks, memory_of(device)
    if needed <= memory.size < needed + _MOST_TEMPORARY * frames + pixels * 2 * banks:
        with using(device):
            needed += max(map(drawing_memory, batches))
    what = f"A batch of {sum(batch.num_envs for batch in batches):,}"
    memory.require(needed, what, "Take fewer episodes, or the option resolution=128.")


def drawing_memory(batch: Batch) -> int:
    """The bytes that drawing needs on the default device besides the frames, as the compiler has planned them."""
    if default_device().platform == "cpu" and batch.env.settings.kernels == "auto":
        return 0  # The Numba kernels draw directly into the frames.
    episodes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((batch.num_envs, *leaf.shape), leaf.dtype), batch.env.state_shapes
    )
    plan = _draw.lower(batch.env, episodes, None).compile().memory_analysis()
    return plan.temp_size_in_bytes if plan else 0


def _eager_device(array: Array) -> Device | None:
    """The device on which operations on `array` run eagerly. None inside a jit, or if it spans several devices."""
    if isinstance(array, jax.core.Tracer):
        return None
    device, *others = array.devices() if getattr(array, "committed", False) else [default_device()]
    with using(device):
        return None if others or isinstance(_probe(), jax.core.Tracer) else device


def _runs_eagerly_on_cpu(array: Array) -> bool:
    """Whether operations on `array` run eagerly on the default device, and that device is a CPU."""
    if isinstance(array, jax.core.Tracer) or not isinstance(array, jax.Array) or array.committed:
        return False
    return default_device().platform == "cpu" and not isinstance(_probe(), jax.core.Tracer)


@program
def _probe() -> Array:
    """Detects a user's enclosing jit: there it returns a tracer, even if the states are closed-over constants."""
    return jnp.int32(0)


@functools.partial(program, donate_argnames="buffer", keep_unused=True)
def _draw(env: Env, episodes: State, buffer: Frames | None) -> Frames:
    env.layout.require(episodes, axes=1)
    return jax.vmap(env.render)(episodes)


def _restart(env: Env, state: BatchState, mask: Bool[Array, " num_envs"], levels: State | None) -> BatchState:
    if levels is None:
        return with_new_episodes([(env, state, mask)])[0]
    env.layout.require(levels, axes=1)
    if len(levels.steps) != len(mask):
        raise ValueError(f"There are {len(levels.steps)} levels for {len(mask)} slots. Pass one for each.")
    return state._replace(episodes=started_from(levels, state.episodes, mask), counts=state.counts + mask)


def with_new_episodes(each: Sequence[tuple[Env, BatchState, Bool[Array, " _"]]]) -> list[BatchState]:
    """Each state, with the slots of its mask restarted."""
    new = restarted(
        *(Restart(env, own.episodes, own.seeds, own.counts, mask, own.difficulty) for env, own, mask in each)
    )
    return [
        own._replace(episodes=episodes, counts=own.counts + mask)
        for (_, own, mask), episodes in zip(each, new, strict=True)
    ]


@entry
def _with_difficulty(state: BatchState, difficulty: Float32[Array, " num_envs"]) -> BatchState:
    """Sets the difficulty through a `where` that is always true.

    The new leaf thus inherits the sharding of the old one, and no program has to be compiled again.
    """
    return state._replace(difficulty=jnp.where(state.slots >= 0, difficulty, state.difficulty))
