"""The contract of a task: what batches, evaluation, demonstrations and training assume of it."""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.checking.overlap import shared_episodes
from visgym_jax.checking.tolerances import look_alike, unlike_values
from visgym_jax.core.batch import Batch
from visgym_jax.core.env import Env
from visgym_jax.core.episode import Outcome, State, pick
from visgym_jax.registry import describe, make
from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.keys import bare, in_numpy
from visgym_jax.support.hashing import EmptySplitError

_FEW = 4  # Episodes for the checks that run on the host, or that draw frames.
_SMALL_SET = 24  # Generated photos are slow to make, and the contract needs few.
_SQUARE = 128
_SPLIT_SAMPLE = 1024
_RANDOM_MOVES = 12


class ContractError(AssertionError):
    """A task breaks the contract. The message has a line for each check that failed."""


@functools.partial(jax.jit, static_argnums=1)
def fresh(env: Env, count: int, seed: int = 0) -> State:
    """A stack of `count` new episodes."""
    return jax.vmap(env.reset)(jax.random.split(jax.random.key(seed), count))


@jax.jit
def wander(env: Env, states: State, seed: int, count: int) -> State:
    """The states after `count` random moves each."""

    def move(index: Array, states: State) -> State:
        keys = jax.random.split(jax.random.key(1000 * seed + index), len(states.steps))
        return jax.vmap(env.step)(states, jax.vmap(env.sample_action)(keys, states))[0]

    return jax.lax.fori_loop(0, count, move, states)


@jax.jit
def follow_oracle(env: Env, states: State) -> tuple[Array, Array, Array]:
    """Lets the oracle play for the whole cap. Gives the reward, the outcome and the next distance, by step and slot."""

    def move(states: State, _: None) -> tuple[State, tuple[Array, Array, Array]]:
        states, step = jax.vmap(env.step)(states, jax.vmap(env.oracle)(states))
        return states, (step.reward, step.outcome, jax.vmap(env.distance)(states))

    return jax.lax.scan(move, states, length=env.max_steps)[1]


@dataclasses.dataclass(frozen=True)
class Subject:
    """The task under test. `make` gives its environment with further options."""

    env: Env
    make: Callable[..., Env]
    episodes: int
    win_rate: float

    @functools.cached_property
    def starts(self) -> State:
        return fresh(self.env, self.episodes)

    @functools.cached_property
    def midway(self) -> State:
        """States that random moves reach, with the whole cap still ahead."""
        moved = wander(self.env, self.starts, 1, min(_RANDOM_MOVES, self.env.max_steps - 1))
        return moved._replace(steps=self.starts.steps)


def check_types(subject: Subject) -> None:
    env, key = subject.env, jax.random.key(0)
    start = jax.eval_shape(env.task.generate, key)
    moved, _ = jax.eval_shape(env.task.apply, start, jax.eval_shape(env.sample_action, key, env.state_shapes))
    before, after = (jax.tree.map(lambda leaf: leaf.shape, state) for state in (start, moved))
    _require(before == after, f"`apply` changes the shapes in the state from {before} to {after}")
    for old, new in zip(jax.tree.leaves(start), jax.tree.leaves(moved), strict=True):
        is_cut = jnp.issubdtype(new.dtype, np.floating) and not jnp.issubdtype(old.dtype, np.floating)
        _require(
            not is_cut, f"`apply` gives {new.dtype} where `generate` gives {old.dtype}, so fractions would be lost"
        )


def check_resets(subject: Subject) -> None:
    env, starts = subject.env, subject.starts
    _require(not np.any(starts.done), "a reset found no instance that the filter accepts")
    varies = any((leaf != leaf[:1]).any() for leaf in jax.tree.leaves(in_numpy(bare(starts.task))))
    _require(varies, "every key gives the same instance: `generate` must draw from its key")
    # NumPy's and Python's random numbers are drawn once for each trace, so two traces would give two instances.
    twice = [jax.jit(lambda env: bare(env.task.generate(jax.random.key(0))))(env) for _ in range(2)]
    is_same = all(jax.tree.leaves(jax.tree.map(np.array_equal, *twice)))
    _require(is_same, "one key gives different instances: `generate` must draw from nothing but its key")


def check_oracle(subject: Subject) -> None:
    env = subject.env
    rewards, outcomes, distances = map(np.asarray, follow_oracle(env, subject.starts))
    refused = sorted({Outcome(outcome).name for outcome in np.unique(outcomes)} - {"OK", "FINISHED"})
    _require(not refused, f"the oracle makes moves with the outcome {' or '.join(refused)}")
    won = rewards.any(axis=0)
    _require(won.mean() >= subject.win_rate, f"the oracle wins only {won.sum()} of {won.size} episodes within the cap")
    _require(not rewards[0].any(), "some episodes start solved")
    # The oracle stops as soon as a stop would win, so a state is solved if the next step, or an earlier one, pays.
    is_solved = np.cumsum(rewards, axis=0)[1:] > 0
    unsolved = np.append(jax.vmap(env.distance)(subject.starts), distances[:-1][~is_solved])
    _require((unsolved > 0).all(), "`distance` must be above 0, and not NaN, in an unsolved state")
    if env.solver.distance_counts_moves:
        moves_left = (rewards.argmax(axis=0) - 1)[won]
        _require(
            (distances[0, won] == moves_left).all(), "distance_counts_moves is set, but `distance` is not that count"
        )


def check_random_play(subject: Subject) -> None:
    env, states = subject.env, subject.midway
    _require(
        all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(bare(states))), "random moves lead to NaN or infinity"
    )
    rewards, outcomes, _ = follow_oracle(env, states)
    _require(np.isin(outcomes, [Outcome.OK, Outcome.FINISHED]).all(), "after random moves, the oracle's are refused")
    _require(np.any(rewards), "after random moves, the oracle never wins")
    keys = jax.random.split(jax.random.key(2), subject.episodes)
    most = int(jax.vmap(env.step)(states, jax.vmap(env.sample_action)(keys, states))[1].reason.max())
    _require(most < len(env.reasons), f"`apply` returns the reason {most}, but `reasons` has {len(env.reasons) - 1}")


def check_goal(subject: Subject) -> None:
    env = subject.env
    for state in _few(subject.starts):
        goal = state._replace(task=env.solver.goal(jax.device_put(state.task)))
        _require(env.distance(goal) == 0, "the solver's `goal` is not solved")


def check_frames(subject: Subject) -> None:
    """At the task's own size, and in the square frame that training and mixed batches need."""
    for resolution in (None, max(_SQUARE, subject.env.renderer.min_resolution)):
        check_frames_at(subject, resolution)


def check_frames_at(subject: Subject, resolution: int | None) -> None:
    env, forced = (subject.make(resolution=resolution, kernels=kernels) for kernels in ("auto", "jax"))
    shape, states = tuple(env.frame_shape), _pick(subject.midway, slice(_FEW))
    _require(resolution is None or shape == (resolution, resolution, 3), f"resolution={resolution} declares {shape}")
    frames = np.asarray(jax.vmap(env.render)(states))
    found = f"{frames.dtype}{list(frames.shape[1:])}"
    _require(found == f"uint8{list(shape)}", f"`draw` gives {found}, and not uint8{list(shape)} as `frame_shape` says")
    _require((frames != frames[:1]).any(), "different states give the same frame")
    _require(look_alike(env.id, frames, jax.vmap(forced.render)(states)), "the CPU's and the GPU's kernels disagree")


def check_splits(subject: Subject) -> None:
    resolution = max(_SQUARE, subject.env.renderer.min_resolution)
    try:
        train, test = (subject.make(resolution=resolution, split=split) for split in ("train", "test"))
    except EmptySplitError:
        return
    shared = shared_episodes((train, test), (fresh(train, _SPLIT_SAMPLE), fresh(test, _SPLIT_SAMPLE)))
    _require(
        not shared,
        f"{shared} of {_SPLIT_SAMPLE} test episodes equal a training one in frames, caption and oracle's actions. "
        "Define `identity`, so that it gives the same arrays for instances that look the same",
    )


def check_batch(subject: Subject) -> None:
    batch = Batch(subject.env, _FEW, pixels=False)
    before = jax.eval_shape(Batch.reset, batch, jax.random.key(0))
    after = jax.eval_shape(lambda batch, state: batch.step(state, batch.oracle(state)), batch, before[0])
    types = [jax.tree.map(lambda x: (x.shape, x.dtype, x.weak_type), result) for result in (before, after)]
    _require(types[0] == types[1], "a batch's reset and step give different types, so a loop over them would recompile")


def check_stored_instances(subject: Subject) -> None:
    env = subject.env
    for state in _few(subject.starts) + _few(subject.midway):
        loaded = env.from_init_state(json.loads(json.dumps(env.to_init_state(state))))
        is_as_far = not unlike_values(np.asarray(env.distance(state)), np.asarray(env.distance(loaded)))
        is_same = is_as_far and look_alike(env.id, env.render(state), env.render(loaded))
        _require(is_same, "`load` of what `dump` wrote gives another picture or another distance")


def check_words(subject: Subject) -> None:
    env, state = subject.env, _pick(subject.starts, 0)
    missing = [name for name in env.actions.names[:-1] if name not in env.text.usage()]
    _require(not missing, f"the narrator's `usage` has no entry for {', '.join(missing)}")
    env.text.prompt(state)
    if env.text.has_ascii:
        _require(env.text.ascii(state).strip(), "the ASCII view is empty")
    for name, usage in env.text.usage().items():
        outcome = int(env.step(state, env.text.parse(env.text.format((name, *usage.example))))[1].outcome)
        _require(outcome in (Outcome.OK, Outcome.ILLEGAL), f"the example of {name} in `usage` is not well-formed")


def check_demonstrations(subject: Subject) -> None:
    """Each move goes through its text, as it does in a data set."""
    env = subject.env
    for strategy in env.solver.strategies or [None]:
        for state in _few(subject.starts):
            for move in env.solve(state, strategy=strategy):
                state, step = env.step(state, env.text.parse(env.text.format(move)))
                _require(step.outcome == Outcome.OK, f"`plan` has the move {move}, which is refused or past the cap")
            _require(step.reward == 1, f"a demonstration from `plan` does not win (strategy={strategy})")


CHECKS: dict[str, Callable[[Subject], None]] = {
    "types": check_types,
    "resets": check_resets,
    "oracle": check_oracle,
    "random play": check_random_play,
    "goal": check_goal,
    "frames": check_frames,
    "splits": check_splits,
    "batch": check_batch,
    "stored instances": check_stored_instances,
    "words": check_words,
    "demonstrations": check_demonstrations,
}


@entry
def check_task(task_id: str, /, *, episodes: int = 256, win_rate: float = 1.0, **options: Any) -> None:
    """Tests a registered task, and raises a `ContractError` that lists what is wrong with it.

    Args:
        task_id: As for `make`.
        episodes: How many the oracle and the random player play.
        win_rate: The share of them that the oracle must win. Lower it only for an oracle that can fail, as in physics.
        options: As for `make`.
    """
    if not isinstance(episodes, int) or episodes < _FEW or not 0 < win_rate <= 1:
        raise ValueError(
            f"episodes must be {_FEW} or more and win_rate from above 0 to 1, not {episodes} and {win_rate}."
        )
    has_data = hasattr(describe(task_id, **options).rules.Source, "num_generated")
    given = ({"num_generated": _SMALL_SET} if has_data else {}) | options
    subject = Subject(make(task_id, **given), lambda **more: make(task_id, **given | more), episodes, win_rate)
    failures: dict[str, Exception] = {}
    for name, check in CHECKS.items():
        try:
            check(subject)
        except Exception as error:  # The user's code may raise anything, and the other checks can still run.
            failures[name] = error
    if failures:
        lines = [f"- {name}: {_told(error)}" for name, error in failures.items()]
        raise ContractError("\n".join([f"{task_id} breaks the contract:", *lines])) from next(iter(failures.values()))


def _told(error: Exception) -> str:
    return f"{error}." if isinstance(error, ContractError) else f"{type(error).__name__}: {error}"


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ContractError(complaint)


def _pick(states: State, index: int | slice) -> State:
    return pick(in_numpy(states), index)


def _few(states: State) -> list[State]:
    return [_pick(states, index) for index in range(_FEW)]
