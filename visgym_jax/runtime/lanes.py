"""Eight numbers in one SIMD register, as a Numba type with Python's operators and the functions of `elementwise`.

LLVM's auto-vectoriser wraps each loop in overlap checks and a scalar remainder, which cost more than the few numbers of
a span. A scalar that is combined with lanes is broadcast to all eight.

`read`, `write` and `gather` take flat indices, which count items from the start of a contiguous array, and check no
bounds. `read` and `write` always touch eight items, so callers pad their arrays.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model

from visgym_jax.runtime import elementwise
from visgym_jax.runtime.compiling import OPTIONS
from visgym_jax.runtime.vectors import call_intrinsic, opaque, shuffle, splat, store, vector

LANES = 8

_I32 = ir.IntType(32)
_ELEMENTS = {types.float32: ir.FloatType(), types.int32: _I32, types.boolean: ir.IntType(1)}
_VECTOR_OF_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(_ELEMENTS[kind.element], LANES))


FLOATS, INTS, MASKS = map(_Lanes, _ELEMENTS)


def formula(function: Callable[..., Any]) -> None:
    """Lets compiled code call a plain function that is written with `elementwise`."""
    register_jitable(forceinline=True, **OPTIONS)(function)


def _common(kinds: Sequence[Any]) -> _Lanes:
    elements = [getattr(kind, "element", kind) for kind in kinds]
    if any(isinstance(element, types.Float) for element in elements):
        return FLOATS
    return INTS if any(isinstance(element, types.Integer) for element in elements) else MASKS


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, wanted: _Lanes) -> Any:
    whole = context.get_value_type(wanted)
    if isinstance(kind, _Lanes):
        return value if kind == wanted else builder.sitofp(value, whole)
    return splat(builder, context.cast(builder, value, kind, wanted.element), LANES)


def _define(function: Any, arity: int, on_floats: Any, on_ints: Any = None, result: _Lanes | None = None) -> None:
    """Overloads `function` for lanes in Numba.

    `on_floats` and `on_ints` emit its code. Each takes an LLVM builder and the operands, promoted to one type.
    """
    is_ours = function.__module__ == elementwise.__name__
    skip = function is elementwise.where  # Its condition keeps its own type.

    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            fits = len(args) == arity and all(isinstance(arg, _Lanes | types.Number | types.Boolean) for arg in args)
            if fits and (is_ours or any(isinstance(arg, _Lanes) for arg in args)):
                return (result or _common(args[skip:]))(*args)
            return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        common = FLOATS if on_ints is None else _common(signature.args[skip:])
        kinds = [MASKS] * skip + [common] * (arity - skip)
        operands = [_as_lanes(context, builder, *triple) for triple in zip(args, signature.args, kinds, strict=True)]
        return (on_floats if common == FLOATS else on_ints)(builder, *operands)

    for kinds in itertools.product((_Lanes, types.Number, types.Boolean), repeat=arity):
        if is_ours or _Lanes in kinds:
            lower_builtin(function, *kinds)(generate)


def _instruction(name: str, *fixed: Any, **options: Any) -> Callable[..., Any]:
    return lambda builder, *operands: getattr(builder, name)(*fixed, *operands, **options)


def _float_intrinsic(name: str) -> Callable[..., Any]:
    return lambda builder, value: call_intrinsic(builder, f"llvm.{name}.v{LANES}f32", value)


def _picking(comparison: str, sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(getattr(builder, comparison)(sign, a, b), a, b)


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), 2, _instruction(f"f{_name}", flags=_FUSED), _instruction(_name))
for _name, _rule in (("and_", "and_"), ("or_", "or_"), ("lshift", "shl"), ("rshift", "ashr")):
    _define(getattr(operator, _name), 2, None, _instruction(_rule))
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _define(getattr(operator, _name), 2, _instruction("fcmp_ordered", _sign), _instruction("icmp_signed", _sign), MASKS)
_define(operator.truediv, 2, _instruction("fdiv"), result=FLOATS)
_define(operator.neg, 1, _instruction("fneg"), _instruction("neg"))
_define(abs, 1, _float_intrinsic("fabs"), result=FLOATS)
_define(elementwise.where, 3, _instruction("select"), _instruction("select"))
_define(elementwise.minimum, 2, _picking("fcmp_ordered", "<"), _picking("icmp_signed", "<"))
_define(elementwise.maximum, 2, _picking("fcmp_ordered", ">"), _picking("icmp_signed", ">"))
_define(elementwise.sqrt, 1, _float_intrinsic("sqrt"), result=FLOATS)
_define(elementwise.floor, 1, _float_intrinsic("floor"), result=FLOATS)
_define(elementwise.rint, 1, _float_intrinsic("rint"), result=FLOATS)
_define(elementwise.to_float, 1, lambda _, value: value, result=FLOATS)
_define(elementwise.to_int, 1, lambda builder, x: builder.fptosi(x, vector(32, LANES)), lambda _, x: x, INTS)
_define(elementwise.to_bits, 1, lambda builder, x: builder.bitcast(x, vector(32, LANES)), result=INTS)
_define(elementwise.from_bits, 1, None, lambda builder, x: builder.bitcast(x, _VECTOR_OF_FLOATS), FLOATS)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def ramp(_: Any) -> Any:
    """The lanes 0.0, 1.0, ..., 7.0."""
    return FLOATS(), lambda context, *_: context.get_value_type(FLOATS)([float(lane) for lane in range(LANES)])


@intrinsic
def read(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_pointer(context, builder, array, *args), kind), align=1)

    return _Lanes(array.dtype)(array, types.int64), generate


@intrinsic
def write(_: Any, array: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, __: Any, args: Any) -> None:
        lanes = _as_lanes(context, builder, args[2], values, _Lanes(array.dtype))
        # If LLVM saw that some lanes are written back as they were read, it would mask the store, which is slow on AMD.
        address = builder.ptrtoint(_pointer(context, builder, array, *args[:2]), ir.IntType(64))
        store(builder, lanes, opaque(builder, address))

    return types.void(array, types.int64, values), generate


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = context.get_value_type(signature.return_type)(None)
        for lane in map(_I32, range(LANES)):
            pointer = _pointer(context, builder, array, args[0], builder.extract_element(args[1], lane))
            found = builder.insert_element(found, builder.load(pointer), lane)
        return found

    return _Lanes(array.dtype)(array, INTS), generate


@intrinsic
def bits_of(_: Any, mask: Any) -> Any:
    """Turns a mask into an integer with one bit for each lane, the first lowest. It is 0 if no lane is true."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(MASKS), generate


@intrinsic
def evens(_: Any, first: Any, second: Any) -> Any:
    """The even-numbered lanes of `first`, followed by those of `second`."""
    return first(first, first), lambda _, builder, __, args: shuffle(builder, args[0], range(0, 2 * LANES, 2), args[1])


@intrinsic
def doubled(_: Any, values: Any) -> Any:
    """Repeats each lane (a, a, b, b, ...), and returns the sixteen results as two vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = [lane // 2 for lane in range(2 * LANES)]
        halves = [shuffle(builder, args[0], picks[start:][:LANES]) for start in (0, LANES)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(values, 2)(values), generate
