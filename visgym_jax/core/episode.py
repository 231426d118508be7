"""The state of an episode, and what a step reports."""

import enum
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32, UInt8

T = TypeVar("T")


class Outcome(enum.IntEnum):
    """What became of an action. Every outcome but `FINISHED` costs a step, and only `OK` changes anything else."""

    OK = 0  #: It was carried out.
    ILLEGAL = 1  #: Well-formed, but against the rules in this state. `Step.reason` says why.
    INVALID_ARGUMENTS = 2  #: An argument is out of range, is not finite, or has a fraction where it must be whole.
    UNKNOWN_ACTION = 3  #: The task has no action of that name.
    UNPARSABLE = 4  #: The text given to `env.text.parse` held no action.
    FINISHED = 5  #: The episode was already over.
    EVICTED = 6  #: The episode's item is not resident and could not be loaded, so it was truncated with no reward.
    NO_INSTANCE = 7  #: The reset found no instance that the options accept, so the episode was over before it began.


class State(NamedTuple):
    """An episode at one moment: a small pytree of arrays, which holds no pixels."""

    task: Any  #: The instance, and how far it has been played. Its fields may change from release to release.
    steps: Int32[Array, ""]  #: Actions taken so far, refused ones included.
    terminated: Bool[Array, ""]  #: Ended by a stop.
    truncated: Bool[Array, ""]  #: Ended by the step limit.

    @classmethod
    def fresh(cls, task: Any, is_void: Bool[ArrayLike, ""] = False) -> "State":
        """The state before the first step.

        An episode is void if the reset found no valid instance. No other episode is truncated before its first step.
        """
        return cls(task, jnp.int32(0), jnp.bool_(False), jnp.asarray(is_void, bool))

    @property
    def is_void(self) -> Bool[Array, ""]:
        return self.truncated & (self.steps == 0)

    @property
    def done(self) -> Bool[Array, ""]:
        """Whether the episode has ended, in either way."""
        return self.terminated | self.truncated


class Step(NamedTuple):
    """The result of one action. From a `Batch`, every array has one more leading axis."""

    reward: Float32[Array, ""]  #: 1 for a stop in a solved state, and else 0.
    terminated: Bool[Array, ""]  #: Ended by a stop, which may be on the last allowed step.
    truncated: Bool[Array, ""]  #: Ended by the step cap.
    outcome: Int32[Array, ""]  #: An `Outcome`.
    reason: Int32[Array, ""]  #: An index into `env.reasons`; 0 unless the action was illegal.
    observation: UInt8[Array, "num_envs height width 3"] | None = None  #: From a `Batch` with pixels.
    final_state: State | None = None  #: From a `Batch`: the states that the actions led to, before any reset.
    bonus: Float32[Array, " num_envs"] | None = None  #: From a `Batch` with shaping: the pay for progress.

    @property
    def done(self) -> Bool[Array, ""]:
        """Whether the episode has ended, in either way."""
        return self.terminated | self.truncated

    @property
    def shaped_reward(self) -> Float32[Array, ""]:
        """The reward, and the bonus for progress that a `Batch` with `shaping` pays."""
        return self.reward if self.bonus is None else self.reward + self.bonus


def pick(stack: T, index: Any) -> T:
    """Indexes every leaf: one slot of a stack, several, or with None a stack of one."""
    return jax.tree.map(lambda leaf: leaf[index], stack)


def select(condition: Bool[ArrayLike, ""], if_true: T, if_false: T) -> T:
    """`jnp.where` over two trees, in the dtypes of the second. A leaf that both share is not copied."""
    return jax.tree.map(lambda a, b: b if a is b else jnp.where(condition, a, b).astype(b.dtype), if_true, if_false)
