"""One function with a JAX body and a host body, of which only the one that the platform needs is traced or imported.

A caller writes for one scene, and `vmap` adds the batch. Both bodies get the whole batch at once, along one leading
axis however deeply `vmap` is nested, so that each can choose its own layout.
"""

import dataclasses
import functools
import math
import pkgutil
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from visgym_jax.runtime import callback, varying
from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.threads import HostBody, Job

Kernels = Literal["auto", "jax"]
"""`auto` is Numba on CPU and JAX elsewhere. `jax` runs on CPU what a GPU would run."""

_PART_BYTES = 1 << 20

T = TypeVar("T")
JaxBody = Callable[..., jax.Array]


def by_platform(on_cpu: Callable[..., T], elsewhere: Callable[..., T], *operands: Any, kernels: Kernels) -> T:
    """Picks between two JAX functions that give the same result, when the program is lowered. Both are traced."""
    return (
        elsewhere(*operands) if kernels == "jax" else lax.platform_dependent(*operands, cpu=on_cpu, default=elsewhere)
    )


def late(name: str, *fixed: Any) -> Callable[[], HostBody]:
    """The host body `module:function` with its first arguments fixed. It is imported when a program first needs it."""
    return lambda: functools.partial(pkgutil.resolve_name(name), *fixed)


def dispatch(
    jax_body: JaxBody | None,
    host_body: Callable[[], HostBody],
    result: jax.ShapeDtypeStruct,
    scene: Any,
    *shared: jax.Array,
    kernels: Kernels,
    cost: int | None = None,
    to_host: Callable[[Any], Any] = lambda scene: scene,
    cuda_body: JaxBody | None = None,
) -> jax.Array:
    """Computes one `result` from one `scene`.

    Neither body may close over a traced value. Under `shard_map`, both see plain arrays.

    Args:
        jax_body: A function `(scenes, *shared)` that returns the batch's results. With None, an accelerator copies
            the operands to the host and calls the host body.
        host_body: Returns the function `(out, scenes, *shared)` that fills `out` from NumPy arrays. See `late`.
        result: The shape and dtype for one scene.
        scene: A tree of small arrays that differ from slot to slot.
        shared: Large arrays that are never copied. Do not call this under a per-slot `cond`, which would copy them.
        kernels: Which body runs on CPU.
        cost: The work per scene, as the number of bytes that could be written in the same time. It decides how many
            threads run the host body. By default, it is the size of `result`.
        to_host: A JAX function that turns one scene into the form that the host body reads.
        cuda_body: It replaces `jax_body` on NVIDIA's GPUs.
    """
    leaves, structure = jax.tree.flatten(scene)
    cost = cost or result.size * result.dtype.itemsize
    call = _Call(jax_body, host_body, result, structure, kernels, cost, to_host, cuda_body)
    return varying.like(_dispatch.bind(*leaves, *shared, call=call, batch=()), (leaves, shared))


@dataclasses.dataclass(frozen=True, eq=False)
class _Call:
    jax_body: JaxBody | None
    host_body: Callable[[], HostBody]
    result: jax.ShapeDtypeStruct
    structure: Any  # Of the scene, whose leaves are the first operands.
    kernels: Kernels
    cost: int
    to_host: Callable[[Any], Any]
    cuda_body: JaxBody | None

    def run(self, platform: str | None, batch: tuple[int, ...], *operands: jax.Array) -> jax.Array:
        """The scene's leaves begin with the axes `batch`, and so does the result."""
        stacked = jax.ShapeDtypeStruct((*batch, *self.result.shape), self.result.dtype)
        on_cpu, jax_body = platform == "cpu", (self.cuda_body if platform == "cuda" else None) or self.jax_body
        in_place, count = on_cpu and self.kernels == "auto", self.structure.num_leaves
        scenes = self.structure.unflatten(
            [x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in operands[:count]]
        )
        if not in_place and jax_body is not None:
            body = functools.partial(_in_parts, jax_body, self.result) if on_cpu else jax_body
            return body(scenes, *operands[count:]).reshape(stacked.shape)
        leaves, structure = jax.tree.flatten(jax.vmap(self.to_host)(scenes))
        job = Job(self.host_body(), structure, len(batch), self.cost)
        return (callback.in_place if in_place else callback.by_copy)(job, stacked, *leaves, *operands[count:])


def _in_parts(body: JaxBody, result: jax.ShapeDtypeStruct, scenes: Any, *shared: jax.Array) -> jax.Array:
    """On a CPU, XLA stores values for each pixel that a GPU keeps in registers. So a large batch is taken in parts."""
    count, size = len(jax.tree.leaves(scenes)[0]), result.size * result.dtype.itemsize
    part = 4 * max(1, _PART_BYTES // (4 * size))  # Four frames always fill a whole number of words.
    if count <= 4 * part:
        return body(scenes, *shared)
    order = jnp.minimum(jnp.arange(count + -count % part), count - 1).reshape(-1, part)
    results = lax.map(lambda own: body(jax.tree.map(lambda leaf: leaf[own], scenes), *shared), order)
    return results.reshape(-1, *result.shape)[:count]


# `lax.platform_dependent` would trace both bodies, and would hand each of them one scene at a time.
_dispatch = Primitive("dispatch")


def _eager_rule(*operands: jax.Array, call: _Call, batch: tuple[int, ...]) -> jax.Array:
    return jax.jit(functools.partial(_dispatch.bind, call=call, batch=batch))(*operands)


# JAX calls these rules after the function that used `dispatch` has returned, and so under the user's settings.
@entry
def _batching_rule(operands: Any, axes: Any, *, call: _Call, batch: tuple[int, ...]) -> tuple[jax.Array, int]:
    """The rule for `vmap`: the new axis goes in front of each leaf of the scene."""
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    count = call.structure.num_leaves
    if all(axis is None for axis in axes[count:]):
        scenes = [
            lax.broadcast(leaf, (size,)) if axis is None else jnp.moveaxis(leaf, axis, 0)
            for leaf, axis in zip(operands[:count], axes[:count], strict=True)
        ]
        return _dispatch.bind(*scenes, *operands[count:], call=call, batch=(size, *batch)), 0

    def one(index: jax.Array) -> jax.Array:  # This `vmap` is over banks, which are then taken one at a time.
        own = [x if axis is None else jnp.take(x, index, axis) for x, axis in zip(operands, axes, strict=True)]
        return _dispatch.bind(*own, call=call, batch=batch)

    return lax.map(one, jnp.arange(size)), 0


def _jvp_rule(operands: Any, _: Any, *, call: _Call, batch: tuple[int, ...]) -> tuple[jax.Array, Any]:
    """The rule for `grad`. An integer result, such as a frame, has a zero tangent."""
    if jnp.issubdtype(call.result.dtype, jnp.floating):
        raise NotImplementedError("A body that gives real numbers has no gradient. Wrap it in with_estimated_slope.")
    result = _dispatch.bind(*operands, call=call, batch=batch)
    return result, ad.Zero(jax.typeof(result).to_tangent_aval())


@entry
def _lower(platform: str | None, context: Any, *operands: Any, call: _Call, batch: tuple[int, ...]) -> Any:
    plain = [jax.core.ShapedArray(aval.shape, aval.dtype) for aval in context.avals_in]
    lower = mlir.lower_fun(functools.partial(call.run, platform, batch), multiple_results=False)
    return lower(context.replace(avals_in=plain), *operands)


_dispatch.def_impl(jax.disable_jit(False)(_eager_rule))
_dispatch.def_abstract_eval(
    lambda *_, call, batch: jax.core.ShapedArray((*batch, *call.result.shape), call.result.dtype)
)
batching.primitive_batchers[_dispatch] = _batching_rule
ad.primitive_jvps[_dispatch] = _jvp_rule
for _platform in ("cpu", "cuda", None):
    mlir.register_lowering(_dispatch, functools.partial(_lower, _platform), platform=_platform)
