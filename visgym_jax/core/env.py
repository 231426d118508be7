"""One episode of one task, as pure functions."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float32, PRNGKeyArray, UInt8
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSet
from visgym_jax.core.belonging import Layout
from visgym_jax.core.discrete import DiscreteActions
from visgym_jax.core.episode import State, Step, select
from visgym_jax.core.guests import Guests, either, guests_for, is_guest
from visgym_jax.core.instances import candidate, read_difficulty, require_begun
from visgym_jax.core.interfaces import Frame, Move, Renderer, Request, Solver, Task
from visgym_jax.core.mutation import mutant
from visgym_jax.core.settings import Settings
from visgym_jax.core.sieve import Sieve
from visgym_jax.core.stepping import advance
from visgym_jax.data.banks.bank import Bank
from visgym_jax.data.banks.opening import is_stand_in, loaded
from visgym_jax.data.banks.rows import FileBank
from visgym_jax.runtime import varying
from visgym_jax.runtime.derivatives import without_slope
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import entry, program
from visgym_jax.runtime.keys import as_dtype, in_numpy
from visgym_jax.support.validation import abridged, convert, convert_options, require_known, unknown

if TYPE_CHECKING:
    from visgym_jax.text.narrator import Narrator

INIT_STATE_VERSION = 1
MAX_PLAN_STEPS = 1000


@dataclasses.dataclass(frozen=True)
class Parts:
    """The classes that make up a task."""

    task: type[Task[Any]]
    renderer: type[Renderer[Any, Any]]
    solver: type[Solver[Any, Any]]
    narrator: "type[Narrator[Any, Any]]"
    sieve: type[Sieve] = Sieve  # A stored run goes on with that of its own release.


def _with_its_data(method: Callable[..., Any]) -> Any:
    """Outside jit, a method then works on any state of the task, since it loads the state's item if it has to."""

    @functools.wraps(method, updated=())
    def call(self: "Env", state: State, *args: Any, **kwargs: Any) -> Any:
        return method(self.for_states(state), state, *args, **kwargs)

    return call


def _of_one_state(method: Callable[..., Any]) -> Any:
    """Makes a program of a method that takes one state. It is given the bank, or the guests, that hold the state."""

    @functools.wraps(method)
    def traced(self: "Env", state: State, *args: Any, **kwargs: Any) -> Any:
        self.layout.require(state)
        return self._either(state, lambda env, state: method(env, state, *args, **kwargs))

    return _with_its_data(program(traced))


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Env:
    """A task with its options, from `make`. It is a pytree: the options are static and the bank holds the leaves."""

    id: str  #: The preset's id, such as `maze_2d/easy`.
    parts: Parts
    rules: Task[Any]  # Without its bank.
    settings: Settings
    bank: Bank | None = None  #: The data set, in a task that uses photos, clips or meshes.
    guests: Guests | None = None

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (self.whole.bank, self.guests), (self.id, self.parts, self.rules, self.settings)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        children, static = self.tree_flatten()
        return list(zip(map(jax.tree_util.GetAttrKey, ("bank", "guests")), children, strict=True)), static

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], children: tuple[Any, ...]) -> Self:
        return cls(*static, *children)

    def __repr__(self) -> str:
        return f"Env({self.id!r}, {', '.join(f'{name}={value!r}' for name, value in self.options.items())})"

    @functools.cached_property
    def task(self) -> Task[Any]:
        shared = {name: getattr(self.settings, name) for name in ("kernels", "max_steps", "filter_instances")}
        return dataclasses.replace(self.rules, bank=self.bank, **shared)

    @functools.cached_property
    def renderer(self) -> Renderer[Any, Any]:
        return self.parts.renderer(self.task, self.settings.resolution)

    @property
    def solver(self) -> Solver[Any, Any]:
        return self.parts.solver(self.task)

    @property
    def sieve(self) -> Sieve:
        return self.parts.sieve(self.solver, self.parts.renderer, self.settings)

    @functools.cached_property
    def text(self) -> "Narrator[Any, Any]":
        """Instructions, feedback, the ASCII view, and actions to and from text."""
        return self.parts.narrator(self)

    @property
    def discrete(self) -> DiscreteActions:
        """The actions numbered from 0, with a mask of the legal ones."""
        return DiscreteActions(self)

    @functools.cached_property
    def actions(self) -> ActionSet:
        """The kinds of action, with the names and bounds of their arguments."""
        return self.rules.actions

    @property
    def reasons(self) -> tuple[str | None, ...]:
        """What each value of `Step.reason` means."""
        return (None, *self.rules.reasons)

    @property
    def version(self) -> int:
        """The task's version. It rises when the rules, the instances or the pictures change."""
        return self.rules.version

    @property
    def max_steps(self) -> int:
        """The step cap."""
        return self.settings.max_steps

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The height and width of a frame, and 3."""
        return self.renderer.frame_shape

    @functools.cached_property
    def state_shapes(self) -> State:
        """The shape and dtype of each array in a state."""
        leaves, structure = jax.tree.flatten(self.at_hand)
        return _state_shapes(structure, tuple(map(_shape_of, leaves)), jax.enable_x64.value)

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(self.id, self.state_shapes)

    @property
    def options(self) -> dict[str, Any]:
        """The value of each option, apart from those that choose the data: see `bank.source` for that."""
        return self.rules.options | dataclasses.asdict(self.settings)

    @entry
    def action(self, name: str, *args: ArrayLike) -> Action:
        """Builds an action. The arguments are those of the text form, without its brackets.

        For example, `('swap', ((0, 0), (1, 1)))` is `env.action("swap", 0, 0, 1, 1)`.
        """
        return self.actions.build(name, *args)

    def reset(self, key: PRNGKeyArray, difficulty: ArrayLike | None = None) -> State:
        """Starts an episode. The key fixes the instance. `difficulty` is from 0 to 1, which is the preset's own."""
        state = self._reset(key, None if difficulty is None else read_difficulty(difficulty, ()))
        require_begun(self.id, state)
        return state

    @program
    def _reset(self, key: PRNGKeyArray, difficulty: Float32[Array, ""] | None) -> State:
        draws = Draws.from_key(key)

        def retry(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
            return *candidate(self.sieve, draws, carry[2], difficulty), carry[2] + 1

        blank = jax.tree.map(jnp.zeros_like, self.state_shapes.task), jnp.bool_(False)
        start, inputs = (blank, jnp.bool_(False), jnp.int32(0)), (draws.words, difficulty, self.bank)
        return State.fresh(*varying.while_loop(lambda carry: ~carry[1], retry, start, inputs)[0])

    def mutate(self, key: PRNGKeyArray, state: State) -> State:
        """A fresh episode near this one, in the same split, that the oracle wins. If there is none, a new instance."""
        return self.for_states(state)._mutate(key, state)

    @program
    def _mutate(self, key: PRNGKeyArray, state: State) -> State:
        self.layout.require(state)
        draws = Draws.from_key(key)
        state = lax.stop_gradient(state)
        edited, is_good = self._either(state, lambda env, state: mutant(env.sieve, draws, state.task))
        return select(is_good, State.fresh(edited), self._reset(draws.fork(-1).key(), None))

    @_of_one_state
    def step(self, state: State, action: Action) -> tuple[State, Step]:
        """Takes one action. A refused one costs a step and changes nothing else; a finished episode stands still."""
        return advance(self.task, state, action, self.bank is None or self.task.is_resident(state.task))

    @_of_one_state
    def render(self, state: State) -> Frame:
        """The frame: a uint8 array of shape `frame_shape`."""
        return self.renderer.draw(lax.stop_gradient(state.task))  # Whole levels of colour have no slope.

    @_of_one_state
    def render_goal(self, state: State) -> Frame:
        """The frame once the instance is solved."""
        return self.renderer.draw(self.solver.goal(lax.stop_gradient(state.task)))

    @_of_one_state
    def observe(self, state: State) -> dict[str, Array]:
        """What the picture shows and no more, as a dictionary of arrays.

        The tasks on photos and clips, and the 3D rotations, raise `NotImplementedError`.
        """
        return self.task.observe(state.task)

    @_of_one_state
    def caption(self, state: State) -> UInt8[Array, " bytes"]:
        """The instance's own words: what to count or point at, or a clip's caption.

        They are 128 bytes of UTF-8, cut short or padded with zeros. Other tasks give only zeros.
        """
        return self.task.caption(state.task) * (self.bank is None or self.task.is_resident(state.task))

    def sample_action(self, key: PRNGKeyArray, state: State) -> Action:
        """A random action that is well-formed, perhaps illegal, and never a stop."""
        return self.at_hand._sample_action(key, state)

    @program
    def _sample_action(self, key: PRNGKeyArray, state: State) -> Action:
        self.layout.require(state, axes=None)
        return self.actions.sample(Draws.from_key(key))

    @_of_one_state
    def oracle(self, state: State) -> Action:
        """A good next action from any reachable state; the stop once solved."""
        move = self.solver.oracle(state.task, self.max_steps - state.steps - 1)
        return select(self.task.solved(state.task), self.action("stop"), move)

    @_of_one_state
    def distance(self, state: State) -> Float32[Array, ""]:
        """How far the state is from winning: 0 exactly when a stop would win. Each task's page gives the unit."""
        solved = self.task.solved(state.task)
        task = without_slope(solved, state.task)  # At the goal a root's slope is infinite, and 0 times that is NaN.
        return jnp.where(solved, 0, self.solver.distance(task)).astype(jnp.float32)

    @program
    def is_resident(self, state: State) -> Bool[Array, ""]:
        """Whether the state's item is on the device. If not, inside a jit it is drawn magenta, and a step ends it."""
        self.layout.require(state, axes=None)
        if self.bank is None:
            return jnp.bool_(True)
        return self.task.is_resident(state.task) | (
            self.guests is not None and is_guest(self.task, self.guests, state.task)
        )

    def _either(self, state: State, compute: Callable[["Env", State], Any]) -> Any:
        def with_bank(bank: Bank, instance: Any) -> Any:
            return compute(dataclasses.replace(self, bank=bank, guests=None), state._replace(task=instance))

        return either(self.task, self.guests, state.task, with_bank) if self.guests else compute(self, state)

    @entry
    def crop(self, state: State, frame: ArrayLike) -> np.ndarray:
        """On the host: a state's frame without the padding round its photo, as a model should see it."""
        self.layout.require(state)
        height, width = self.renderer.extent(in_numpy(state.task))
        return np.asarray(frame)[:height, :width]

    def with_bank(self, bank: Bank) -> "Env":
        """This environment on other data. Jitted functions do not recompile for other files of the same shapes."""
        if self.bank is not None and (own := self.bank.data.purpose) != (other := bank.data.purpose):
            raise ValueError(
                f"This bank was made for another task or frame: it holds {other}, and {self.id} here needs {own}. "
                "Make its environment with the same task and options, but for those that choose the data."
            )
        return dataclasses.replace(self, bank=bank, guests=None)

    @property
    def on_default_device(self) -> "Env":
        """This environment as a batch holds it. One that is kept on the CPU moves its data, once."""
        return self

    @property
    def whole(self) -> "Env":
        """This environment as a program gets it. A large set of files is loaded when this is first asked for."""
        return self._loaded if is_stand_in(self.bank) else self

    @functools.cached_property
    def _loaded(self) -> "Env":
        return dataclasses.replace(self, bank=self.bank and loaded(self.bank))

    @property
    def at_hand(self) -> "Env":
        """This environment with no more data than `make` loaded, for programs that read none."""
        return self._unloaded if is_stand_in(self.bank) else self

    @functools.cached_property
    def _unloaded(self) -> "Env":
        return dataclasses.replace(self, bank=cast(FileBank, self.bank).as_stand_in(False))

    def for_states(self, states: State) -> "Env":
        """An environment that holds the items of `states`. It is this one if it does, or if they are traced."""
        if not self._can_load(states):
            return self
        env = vars(self).get("_loaded") or self.at_hand
        return env if env.holds(states) else self.holding(states)

    def serving(self, *stacks: State | None) -> "Env":
        """This environment with the items of these states resident too. New episodes are as they were."""
        given = [states for states in stacks if states is not None and self._can_load(states)]
        if not given or self.holds(*given):
            return self
        # A loop of eager steps asks again and again, so the last answer is kept.
        if not ((last := vars(self).get("_served")) and last.holds(*given)):
            for states in given:
                self.layout.require(states, axes=None)
            last = vars(self)["_served"] = dataclasses.replace(self, guests=guests_for(self.task, given, self.guests))
        return last

    def _can_load(self, states: State) -> bool:
        if self.bank is None or type(getattr(states, "task", None)) is not type(self.state_shapes.task):
            return False
        items = self.rules.item(states.task)
        is_traced = isinstance(items, jax.core.Tracer) or self._is_traced
        return not is_traced and getattr(items, "is_fully_addressable", True)

    @functools.cached_property
    def _is_traced(self) -> bool:
        return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((self.bank, self.guests)))

    @entry
    def holds(self, *stacks: State) -> bool:
        """On the host: whether the items of all these states are resident."""
        tasks = [self.task, dataclasses.replace(self.task, bank=self.guests.bank)] if self.guests else [self.task]
        return self.bank is None or all(np.any([x.holds(own.task) for x in tasks], axis=0).all() for own in stacks)

    @entry
    def holding(self, states: State) -> "Env":
        """This environment with the items of `states`, one or a stack, resident. Of files, it has no others."""
        self.layout.require(states, axes=None)
        if not isinstance(self.bank, FileBank):
            return self.serving(states)
        with jax.ensure_compile_time_eval():  # A user's jitted function may close over the states.
            bank = self.task.bank_for(jax.device_get(states.task))
        return dataclasses.replace(self, bank=bank, guests=None) if bank else self.at_hand

    @_with_its_data
    @entry
    def solve(
        self, state: State, *, strategy: str | None = None, num_steps: int | None = None, seed: int = 0, **options: Any
    ) -> list[Move]:
        """On the host: a demonstration from `state` that ends in a winning stop.

        Each entry holds the arguments of one `env.action`. A state with no solution raises `NoSolutionError`.

        Args:
            strategy: The style, in the tasks that have several. Each task's page lists them.
            num_steps: Lengthens the demonstration, even beyond the step cap. It is at most 1,000. Without it, one that
                would exceed the cap is replaced by the oracle's actions.
            seed: For the strategy's random choices.
            **options: Those of the task's solver.
        """
        self.layout.require(state)
        solver = self.solver
        if solver.strategies:
            strategy = strategy or solver.strategies[0]
            if strategy not in solver.strategies:
                raise unknown("strategy", strategy, solver.strategies)
        length: Any = Annotated[int, Meta(le=MAX_PLAN_STEPS)] | None
        num_steps = convert(num_steps, length, "Invalid num_steps: ")
        require_known("solver option", options, [field.name for field in dataclasses.fields(solver.Options)])
        checked = convert_options(options, solver.Options, "Invalid solver option: ")
        request = Request(
            strategy, num_steps, self.max_steps - int(state.steps) - 1, checked, np.random.default_rng(seed)
        )
        plan = solver.plan(jax.device_get(state.task), request)
        if num_steps is None and len(plan) > request.moves_left:
            plan = plan if (direct := self._oracle_moves(state)) is None else direct
        return [*plan, ("stop",)]

    def _oracle_moves(self, state: State) -> list[Move] | None:
        """The oracle's moves, if they win within the cap."""
        moves: list[Move] = []
        while not state.done and len(moves) < self.max_steps:
            action = self.oracle(state)
            spec, (state, step) = self.actions[int(action.name)], self.step(state, action)
            if step.reward:
                return moves
            moves.append((spec.name, *(arg.kind(x) for arg, x in zip(spec.args, action.args.tolist(), strict=False))))
        return None

    @entry
    def to_init_state(self, state: State) -> dict[str, Any]:
        """The instance as it now stands, in plain values that JSON can hold. The step count is not part of it."""
        self.layout.require(state)
        return {"version": INIT_STATE_VERSION, **self.task.dump(jax.device_get(state.task))}

    @entry
    def from_init_state(self, init_state: Mapping[str, Any]) -> State:
        """A fresh episode from `to_init_state`'s dictionary, or from one that the reference wrote."""
        try:
            if not isinstance(init_state, Mapping):
                raise ValueError(f"expected a dictionary, not a {type(init_state).__name__}")
            if init_state.get("version", INIT_STATE_VERSION) != INIT_STATE_VERSION:
                raise ValueError(f"it has version {init_state['version']!r}; this release reads {INIT_STATE_VERSION}")
            loaded = self.task.load(dict(init_state))
        except ValueError as error:
            raise ValueError(f"Invalid init_state for {self.id}: {abridged(str(error))}") from None
        typed = jax.tree.map(lambda value, leaf: as_dtype(value, leaf.dtype), loaded, self.state_shapes.task)
        return State.fresh(jax.device_put(typed))


@functools.lru_cache(maxsize=1024)
@entry
def _state_shapes(structure: Any, leaves: tuple[jax.ShapeDtypeStruct, ...], x64: bool) -> State:
    """Environments that are alike share one trace. Under `x64`, a user's task may give other dtypes."""
    shapes = jax.eval_shape(lambda env: State.fresh(env.task.generate(jax.random.key(0))), structure.unflatten(leaves))
    return jax.tree.map(_shape_of, shapes)


def _shape_of(leaf: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype)
