"""One function with a body for the CPU and a body for other devices, of which only the one needed is ever traced.

`lax.platform_dependent` traces both, which for the arm would import MJX and take many seconds on every CPU.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from visgym_jax import varying

Body = Callable[..., jax.Array]

_choice = Primitive("by_platform")


def by_platform(on_cpu: Body, elsewhere: Body, result: jax.ShapeDtypeStruct, *operands: jax.Array) -> jax.Array:
    """Neither body may close over a traced value. Under `shard_map`, both see plain arrays."""
    return varying.like(_choice.bind(*operands, bodies=(on_cpu, elsewhere), result=result), operands)


def _at_once(*operands: jax.Array, bodies: tuple[Body, Body], result: jax.ShapeDtypeStruct) -> jax.Array:
    return jax.jit(lambda *arrays: by_platform(*bodies, result, *arrays))(*operands)


def _mapped(operands: Any, axes: Any, *, bodies: tuple[Body, Body], result: jax.ShapeDtypeStruct) -> Any:
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    stacked = jax.ShapeDtypeStruct((size, *result.shape), result.dtype)
    return _choice.bind(*operands, bodies=tuple(jax.vmap(body, tuple(axes)) for body in bodies), result=stacked), 0


def _lowering(index: int) -> Callable[..., Any]:
    def lower(context: Any, *operands: Any, bodies: tuple[Body, Body], result: jax.ShapeDtypeStruct) -> Any:
        plain = [jax.core.ShapedArray(aval.shape, aval.dtype) for aval in context.avals_in]
        return mlir.lower_fun(bodies[index], multiple_results=False)(context.replace(avals_in=plain), *operands)

    return lower


_choice.def_impl(jax.disable_jit(False)(_at_once))
_choice.def_abstract_eval(lambda *_, bodies, result: jax.core.ShapedArray(result.shape, result.dtype))
batching.primitive_batchers[_choice] = _mapped
mlir.register_lowering(_choice, _lowering(0), platform="cpu")
mlir.register_lowering(_choice, _lowering(1))
