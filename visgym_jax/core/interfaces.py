"""The parts of a task: its rules, its picture and its solver. Each is written for one episode; `vmap` adds the batch.

A method that takes a state is traced under jit, unless it says "on the host": those get a state of NumPy arrays.
"""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, UInt8

from visgym_jax.core.actions import Action, ActionSet, ActionSpec
from visgym_jax.core.episode import select
from visgym_jax.data.banks.bank import Bank
from visgym_jax.runtime import varying
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.captions import CAPTION_BYTES

S = TypeVar("S")
T = TypeVar("T", bound="Task[Any]")

Frame = UInt8[Array, "height width 3"]
Move = tuple[Any, ...]
"""An action on the host: its name, then its arguments."""

_TRIES_AT_A_MOVE = 16


class NoSolutionError(ValueError):
    """A solver finds no way to win."""


def eased(task: "Task[S]", state: S, key: PRNGKeyArray, difficulty: Float[Array, ""] | None) -> S:
    """The instance that `key` has given, at a difficulty if there is one."""
    if difficulty is None:
        return state
    return select(difficulty < 1, task.ease(state, difficulty, Draws.from_key(key).fork(-1).key()), state)


@dataclasses.dataclass(frozen=True)
class Task(abc.ABC, Generic[S]):
    """Rules, over a state `S` that is a pytree of small arrays.

    A subclass is a frozen dataclass whose fields are the task's options. `make` checks them against their
    annotations, `msgspec.Meta` bounds included; `__post_init__` may raise a `ValueError` for the rest. The four
    fields below are not options of the task: the environment fills them in. For a task on photos, see `PhotoTask`.
    """

    bank: Bank | None = dataclasses.field(default=None, kw_only=True, compare=False, repr=False)
    kernels: Kernels = dataclasses.field(default="auto", kw_only=True, compare=False, repr=False)

    max_steps: int = dataclasses.field(default=20, kw_only=True, compare=False, repr=False)
    filter_instances: bool = dataclasses.field(default=True, kw_only=True, compare=False, repr=False)

    version: ClassVar[int] = 1
    """Raise it when the rules, the instances or the pictures change, so that scores are not mixed."""

    reasons: ClassVar[tuple[str, ...]] = ()
    """Why a well-formed action can be illegal."""

    steps_read_bank: ClassVar[bool] = False
    """Whether `apply` or `solved` reads the bank. If not, episodes with different banks can be stepped together."""

    Source: ClassVar[type | None] = None
    """For a task with a bank: a dataclass of the options that choose the data. No compiled program depends on them."""

    Ignored: ClassVar[type | None] = None
    """A dataclass of the reference's options that change nothing. `make` checks them, and then drops them."""

    @property
    @abc.abstractmethod
    def moves(self) -> Sequence[ActionSpec]:
        """The actions other than the stop."""

    @property
    def options(self) -> dict[str, Any]:
        """The value of each of the task's own options."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.compare}

    @property
    def actions(self) -> ActionSet:
        """The moves, and then the stop."""
        return ActionSet.ending_in_stop(self.moves)

    def step_cap(self, preset: Self, cap: int) -> int:
        """The default of `max_steps`, given the rules and the cap of the preset whose options these override."""
        return cap

    @abc.abstractmethod
    def generate(self, key: PRNGKeyArray) -> S:
        """Draws an instance."""

    def ease(self, state: S, difficulty: Float[Array, ""], key: PRNGKeyArray) -> S:
        """An easier form of a drawn instance, for a difficulty from 0 to just under 1. By default there is none."""
        return state

    def generate_at(self, key: PRNGKeyArray, difficulty: Float[Array, ""]) -> S:
        """Draws an instance of this difficulty. At 1 it must be the one that `generate` gives for the key."""
        return eased(self, self.generate(key), key, difficulty)

    def mutate(self, state: S, key: PRNGKeyArray) -> S:
        """A small random edit of an instance, which is tried again until it gives a good one.

        By default it is one or two small random moves. If a move can be illegal, each is the first legal one of many.
        """
        draws, tries = Draws.from_key(key), np.arange(_TRIES_AT_A_MOVE if self.reasons else 1, dtype=np.int32)
        count = 1 + draws.integers(2)

        def move(number: Array, state: S) -> S:
            actions = jax.vmap(lambda each: self.actions.sample_small(draws.fork(number).fork(each)))(tries)
            moved, reasons = jax.vmap(self.apply, (None, 0))(state, actions)
            first = jax.tree.map(lambda leaf: leaf[jnp.argmin(reasons)], moved)
            return select((jnp.min(reasons) == 0) & (number < count), first, state)

        return varying.fori_loop(2, move, state, (draws.words, self.bank))

    def admits(self, state: S) -> Bool[ArrayLike, ""]:
        """Whether a drawn instance is part of the task. One that is not is drawn again, whatever the options."""
        return True

    def sight_suffices(self, state: S) -> Bool[ArrayLike, ""]:
        """Whether the picture of a fresh instance shows what would win. The filter leaves out those that do not."""
        return True

    @abc.abstractmethod
    def apply(self, state: S, action: Action) -> tuple[S, Int[ArrayLike, ""]]:
        """Carries out a well-formed move. Also returns 0, or 1 + an index into `reasons`, which discards the state."""

    @abc.abstractmethod
    def solved(self, state: S) -> Bool[Array, ""]:
        """Whether a stop would win."""

    def observe(self, state: S) -> dict[str, Array]:
        """What the picture shows, as arrays."""
        raise NotImplementedError(f"{type(self).__name__} can be observed only through its picture: use env.render.")

    def caption(self, state: S) -> UInt8[Array, " bytes"]:
        """The words that belong to this instance alone: `CAPTION_BYTES` of UTF-8, padded with zeros."""
        return jnp.zeros(CAPTION_BYTES, jnp.uint8)

    def identity(self, state: S) -> Any:
        """The arrays whose hash puts a fresh instance in the training or the test split, where there is no bank.

        Instances that play alike must agree in them. None stands for the arrays of the state on which the picture, the
        caption or `solved` depends, less any seeds of noise. Say more if states that differ in those can look the same.
        """
        return None

    def open_bank(self, source: Any, view: Any, split: str | None) -> Bank:
        """Loads the data that `source` names, for the renderer's `bank_view`."""
        raise NotImplementedError

    def item(self, state: S) -> Int[Array, "..."]:
        """The id of the bank's item that the instance is made from. `state` may be a stack of states."""
        raise NotImplementedError

    def is_resident(self, state: S) -> Bool[Array, ""]:
        """Whether the bank holds what the state is made from."""
        raise NotImplementedError

    def holds(self, states: S) -> Bool[np.ndarray, "..."]:
        """On the host: `is_resident` for one state, or a stack of them."""
        raise NotImplementedError

    def bank_for(self, states: S) -> Bank | None:
        """On the host: a bank of just the items that one state, or a stack of them, needs loaded. None if none."""
        raise NotImplementedError

    @abc.abstractmethod
    def load(self, init_state: dict[str, Any]) -> S:
        """On the host: the state that `dump` wrote. Raises a `ValueError` that names what is wrong."""

    @abc.abstractmethod
    def dump(self, state: S) -> dict[str, Any]:
        """On the host: the state as plain values that JSON can hold."""

    def progress(self, state: S) -> dict[str, Any]:
        """On the host: the part of the state that actions change, as plain values."""
        return {}

    def info(self, state: S) -> dict[str, Any]:
        """On the host: further entries for Gymnasium's `info`, which may give the answer away.

        Vector environments stack them and `progress`, so an entry that is a number or an array must always be one.
        """
        return {}

    def readings(self, state: S) -> dict[str, np.ndarray]:
        """On the host: float64 vectors. If there are any, Gymnasium observes a dictionary of them and of `image`."""
        return {}


@dataclasses.dataclass(frozen=True)
class Renderer(abc.ABC, Generic[T, S]):
    """The picture. A renderer is built anew for each trace, so keep costly constants in cached functions."""

    task: T
    resolution: int | None  #: None for the task's own frame, or the side of a square one.

    @property
    @abc.abstractmethod
    def frame_shape(self) -> tuple[int, ...]:
        """(height, width, 3)."""

    @property
    def min_resolution(self) -> int:
        """The side of the smallest square frame that carries the task."""
        return 1

    @property
    def bank_view(self) -> Any:
        """The form in which this renderer wants the bank's pictures. For a `PhotoTask`, it is their (height, width)."""
        return None

    @abc.abstractmethod
    def draw(self, state: S) -> Frame:
        """The frame of one state."""

    def extent(self, state: S) -> tuple[int, ...]:
        """On the host: the (height, width) of the frame's top left part that is picture. The rest is padding."""
        return self.frame_shape[:2]


@dataclasses.dataclass(frozen=True)
class Request:
    """What a demonstration is asked to be."""

    strategy: str | None
    num_steps: int | None  #: How long to pad it to, as each solver defines.
    moves_left: int  #: Before the stop, within the cap.
    options: Any  #: An instance of the solver's `Options`.
    rng: np.random.Generator


@dataclasses.dataclass(frozen=True)
class Solver(abc.ABC, Generic[T, S]):
    """How to win."""

    task: T

    strategies: ClassVar[tuple[str, ...]] = ()
    """The names that `plan` takes, the default first. Empty for a solver with one strategy, which ignores the name."""

    distance_counts_moves: ClassVar[bool] = False
    """Whether `distance` is the number of moves that the oracle needs. It spares `fits` from playing them."""

    @dataclasses.dataclass(frozen=True)
    class Options:
        """Further keywords of `env.solve`."""

    @abc.abstractmethod
    def oracle(self, state: S, moves_left: Int[Array, ""]) -> Action:
        """A good move in any unsolved state, when `moves_left` more can be made before the stop."""

    @abc.abstractmethod
    def distance(self, state: S) -> Float[Array, ""] | Int[Array, ""]:
        """How far an unsolved state is from winning: above 0."""

    @abc.abstractmethod
    def goal(self, state: S) -> S:
        """The instance once solved."""

    def fits(self, state: S, moves: int) -> Bool[ArrayLike, ""]:
        """Whether a fresh instance can be solved in `moves` moves, at least 1. Each reset asks this."""
        if self.distance_counts_moves:
            return jnp.asarray(self.distance(state)) <= moves
        return self.oracle_wins(state, moves)

    def oracle_wins(self, state: S, moves: int) -> Bool[Array, ""]:
        """Plays the oracle for up to `moves` moves, and says whether the instance is then solved."""
        task = self.task

        def play(carry: tuple[S, Array]) -> tuple[S, Array]:
            state, left = carry
            action, _, is_well_formed = task.actions.check(self.oracle(state, left))
            moved, reason = task.apply(state, action)
            is_move = is_well_formed & (reason == 0) & (action.name < len(task.moves))
            return select(is_move, moved, state), jnp.where(is_move, left - 1, 0)

        def goes_on(carry: tuple[S, Array]) -> Array:
            return (carry[1] > 0) & ~task.solved(carry[0])

        return task.solved(varying.while_loop(goes_on, play, (state, jnp.int32(moves)), task.bank)[0])

    @abc.abstractmethod
    def plan(self, state: S, request: Request) -> list[Move]:
        """On the host: a demonstration without its stop."""
