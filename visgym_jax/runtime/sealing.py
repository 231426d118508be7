"""Hands XLA a long scalar computation as a single operation.

XLA fuses operations one at a time, and that takes minutes for a chain of some thousands. As the body of one `map`, the
chain is not seen by the fusion passes at all: it is one kernel, and compiles in seconds.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import batching, mlir
from jaxtyping import UInt32

from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.indexing import coordinates

_sealed = Primitive("sealed")


def sealed(function: Callable[..., Sequence[jax.Array]], *operands: jax.Array) -> UInt32[jax.Array, "results ..."]:
    """Applies `function` to each element of the operands, which broadcast. Its results are stacked.

    `function` must be scalar arithmetic throughout, with no loops or look-ups, and may not close over a traced value.
    A `map` has one result. So each result gets a thread of its own, which computes them all and keeps that one.
    """
    count = len(jax.eval_shape(function, *(jax.ShapeDtypeStruct((), x.dtype) for x in operands)))
    shape = (count, *jnp.broadcast_shapes(*(x.shape for x in operands)))

    def one(which: jax.Array, *own: jax.Array) -> jax.Array:
        return lax.select_n(which.astype(jnp.int32), *function(*own))

    spread = (jnp.broadcast_to(x, shape) for x in operands)
    return lax.optimization_barrier(_sealed.bind(coordinates(shape, jnp.uint32)[0], *spread, function=one))


@entry
def _batching_rule(operands: Any, axes: Any, *, function: Callable[..., jax.Array]) -> tuple[jax.Array, int]:
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    spread = (batching.bdim_at_front(*pair, size) for pair in zip(operands, axes, strict=True))
    return _sealed.bind(*spread, function=function), 0


@entry
def _lower(context: Any, *operands: Any, function: Callable[..., jax.Array]) -> Any:
    scalars = [jax.core.ShapedArray((), aval.dtype) for aval in context.avals_in]
    operation = stablehlo.MapOp(operands[0].type, operands, list(range(operands[0].type.rank)))
    body = operation.computation.blocks.append(*(ir.RankedTensorType.get([], x.type.element_type) for x in operands))
    with ir.InsertionPoint(body):
        inner = context.replace(avals_in=scalars, avals_out=scalars[:1])
        stablehlo.return_(mlir.lower_fun(function, multiple_results=False)(inner, *body.arguments))
    return operation.results


_sealed.def_abstract_eval(lambda first, *_, function: first)
batching.primitive_batchers[_sealed] = _batching_rule
mlir.register_lowering(_sealed, _lower)
