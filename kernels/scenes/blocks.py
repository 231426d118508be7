"""What the scene kernel's CPU body does to a block of 8 x 8 pixels, in vectors of 16-bit numbers.

Arguments are raw addresses, and nothing checks bounds. LLVM cuts a block's vector into the registers that there are.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from visgym_jax.kernels.colours_numba import store_rgb
from visgym_jax.kernels.scenes import formulas
from visgym_jax.kernels.scenes.formulas import QUARTER_BITS
from visgym_jax.kernels.scenes.scene import MAX_LAYERS
from visgym_jax.runtime.vectors import call_intrinsic, load, opaque, shuffle, splat, store, vector

SIDE = 8
PIXELS = SIDE * SIDE

# The planes of a block's memory, each of `PIXELS` 16-bit numbers. Those of 32-bit numbers take two.
_U, _V, _COLOURS, _SHOWN, _PLACES, _TEXELS, X, Y, PLANES = 0, 1, 2, 5, 6, 8, 12, 14, 16
# The words of a frame's table and of a layer's. Each holds a 16-bit number twice, but for `FILM` and `START`.
FILM, CAMERA, FADE, SKY, FRAME_WORDS = 0, 6, 10, 13, 19
AIM, MIP, START, INKS, LAYER_WORDS = 0, 4, 7, 8, 23
# The rows of the layers' bounds, each of `MAX_LAYERS` 16-bit numbers.
LEFT, RIGHT, TOP, BOTTOM, OPAQUE, BOUNDS = range(6)

_I16, _I32, _I64 = map(ir.IntType, (16, 32, 64))


def _operator(name: str, *fixed: str) -> Callable[..., "_Vector"]:
    return lambda a, b: _Vector(a.builder, getattr(a.builder, name)(*fixed, a.value, a.alike(b)))


@dataclasses.dataclass(frozen=True)
class _Vector:
    """Signed integers with the operators of an array, which emit code. So the shared formulas serve here too."""

    builder: Any
    value: Any

    __add__, __sub__, __mul__, __and__, __or__ = map(_operator, ("add", "sub", "mul", "and_", "or_"))
    __lshift__, __rshift__, __lt__ = _operator("shl"), _operator("ashr"), _operator("icmp_signed", "<")

    def alike(self, other: "_Vector | int") -> Any:
        return other.value if isinstance(other, _Vector) else self.value.type([other] * self.value.type.count)

    def clip(self, low: Any, high: Any) -> "_Vector":
        value, kind = self.value, f"v{self.value.type.count}i{self.value.type.element.width}"
        for name, bound in (("smax", low), ("smin", high)):
            if bound is not None:
                value = call_intrinsic(self.builder, f"llvm.{name}.{kind}", value, self.alike(bound))
        return _Vector(self.builder, value)

    def of(self, bits: int) -> "_Vector":
        cast = self.builder.sext if bits > self.value.type.element.width else self.builder.trunc
        return _Vector(self.builder, cast(self.value, vector(bits, self.value.type.count)))

    def extreme(self, name: str) -> "_Vector":
        """The "smin" or "smax" of a plane, once for each layer."""
        function = self.builder.module.declare_intrinsic(
            f"llvm.vector.reduce.{name}.v{PIXELS}i16", fnty=ir.FunctionType(_I16, [self.value.type])
        )
        return _Vector(self.builder, splat(self.builder, self.builder.call(function, [self.value]), MAX_LAYERS))

    def bits(self) -> Any:
        """A comparison as an integer, with a bit for each lane."""
        return self.builder.zext(self.builder.bitcast(self.value, ir.IntType(self.value.type.count)), _I64)


@formulas.scaled.register
def _(value: _Vector, factor: _Vector, offset: Any) -> _Vector:
    return (value.of(32) * factor.of(32) >> 16).of(16) + offset


@dataclasses.dataclass(frozen=True)
class _Memory:
    """An argument of an operation: usually an address."""

    builder: Any
    value: Any

    def at(self, offset: int) -> Any:
        return self.builder.add(self.value, _I64(offset))

    def plane(self, index: int, bits: int = 16, lanes: int = PIXELS) -> _Vector:
        return _Vector(self.builder, load(self.builder, self.at(2 * lanes * index), vector(bits, lanes)))

    def put(self, index: int, values: _Vector) -> None:
        store(self.builder, values.value, self.at(2 * PIXELS * index))

    def words(self, first: int, count: int, bits: int = 16) -> list[_Vector]:
        """Words of a table, each in all lanes."""
        words = (load(self.builder, self.at(4 * at), _I32) for at in range(first, first + count))
        spread = (splat(self.builder, word, PIXELS * bits // 32) for word in words)
        return [_Vector(self.builder, self.builder.bitcast(each, vector(bits, PIXELS))) for each in spread]


def _operation(function: Callable[..., Any]) -> Any:
    """Makes an intrinsic of a function that emits code. It takes a tuple of int64, and returns one or nothing."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        values = (builder.extract_value(args[0], at) for at in range(args[0].type.count))
        return function(*(_Memory(builder, value) for value in values)) or _I64(0)

    def typer(_: Any, args: Any) -> Any:
        return numba.int64(numba.types.UniTuple(numba.int64, len(args))), generate

    typer.__name__ = function.__name__
    return intrinsic(typer)


def _places(block: _Memory, *corner: _Memory) -> list[_Vector]:
    """The pixels' fixed-point x and y in the picture, given those of the first."""
    builder = block.builder
    firsts = (_Vector(builder, splat(builder, builder.trunc(at.value, _I32), PIXELS)) for at in corner)
    return [block.plane(plane, 32) + first for plane, first in zip((X, Y), firsts, strict=True)]


@_operation
def find_shown(block: _Memory, frame: _Memory, x: _Memory, y: _Memory) -> Any:
    """Returns a bit for each pixel that is not padding."""
    film, places = frame.words(FILM, 4, 32), _places(block, x, y)
    shown = formulas.is_shown(places[0], *film[0::2]) & formulas.is_shown(places[1], *film[1::2])
    block.put(_SHOWN, shown.of(16))
    return shown.bits()


@_operation
def pad(block: _Memory) -> None:
    """Blackens the pixels that `find_shown` found to be padding."""
    for plane in range(_COLOURS, _COLOURS + 3):
        block.put(plane, block.plane(plane) & block.plane(_SHOWN))


@_operation
def locate(block: _Memory, frame: _Memory, x: _Memory, y: _Memory, bounds: _Memory) -> Any:
    """Returns a bit for each layer that misses the block, and above those one for each that fails to cover it."""
    film, places = frame.words(FILM, 6, 32), _places(block, x, y)
    centred = (formulas.centred(places[axis], *film[2 + axis :: 2]).of(16) for axis in range(2))
    u, v = formulas.point(next(centred), next(centred), frame.words(CAMERA, 4))
    block.put(_U, u)
    block.put(_V, v)
    left, right, top, bottom, solid = (bounds.plane(row, lanes=MAX_LAYERS) for row in range(BOUNDS))
    highest = v.extreme("smin")
    missed = (u.extreme("smax") < left) | (right < u.extreme("smin")) | (v.extreme("smax") < top) | (bottom < highest)
    return block.builder.or_(missed.bits(), block.builder.shl((highest < solid).bits(), _I64(MAX_LAYERS)))


@_operation
def paint_sky(block: _Memory, frame: _Memory) -> None:
    share = formulas.faded(block.plane(_U), block.plane(_V), frame.words(FADE, 3))
    for channel in range(3):
        first, second = frame.words(SKY + 2 * channel, 2)
        block.put(_COLOURS + channel, formulas.sky(share, first, second, 0xFF))


def _quarters(block: _Memory, layer: _Memory) -> list[_Vector]:
    return [formulas.scaled(block.plane(_U + at), *layer.words(AIM + 2 * at, 2)) for at in range(2)]


def _texels(block: _Memory, layer: _Memory, texels: _Memory, right: Any, below: Any) -> _Vector:
    """The indices go through memory, since loading them is quicker than taking them out of a register."""
    builder, (wrap, width, last), (s, t) = block.builder, layer.words(MIP, 3), _quarters(block, layer)
    column, row = (s >> QUARTER_BITS) + right & (wrap & 0x3FFF), (t >> QUARTER_BITS) + below
    width, last = width & 0x3FFF, last & 0x3FFF  # LLVM then knows that no number is negative.
    block.put(_PLACES, row.clip(0, last).of(32) * (width + 1).of(32) + column.clip(None, width).of(32))
    start = builder.sext(load(builder, layer.at(4 * START), _I32), _I64)
    first = builder.inttoptr(builder.add(texels.value, builder.shl(start, _I64(1))), _I16.as_pointer())
    places, rows = _Memory(builder, opaque(builder, block.at(2 * PIXELS * _PLACES))), []
    for top in range(0, PIXELS, SIDE):
        found = vector(16, SIDE)(None)
        for lane in range(SIDE):
            index = builder.zext(load(builder, places.at(4 * (top + lane)), _I32), _I64)
            found = builder.insert_element(found, builder.load(builder.gep(first, [index])), _I32(lane))
        rows.append(found)
    while len(rows) > 1:
        rows = [shuffle(builder, a, range(2 * a.type.count), b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
    return _Vector(builder, rows[0])


def _ink(block: _Memory, layer: _Memory, weights: Any) -> None:
    for channel in range(3):
        terms = layer.words(INKS + 5 * channel, 5)
        block.put(_COLOURS + channel, formulas.inked(block.plane(_COLOURS + channel), weights, terms, 0xFF))


@_operation
def paint(block: _Memory, layer: _Memory, texels: _Memory) -> None:
    _ink(block, layer, formulas.nearest(_texels(block, layer, texels, 0, 0)))


@_operation
def fetch_corner(block: _Memory, layer: _Memory, texels: _Memory, corner: _Memory) -> None:
    """Looks up one of the four texels, in reading order, that `paint_magnified` mixes."""
    builder = block.builder
    which = _Vector(builder, splat(builder, builder.trunc(corner.value, _I16), PIXELS))
    own = _Memory(builder, builder.add(block.value, builder.mul(corner.value, _I64(2 * PIXELS))))
    own.put(_TEXELS, _texels(block, layer, texels, which & 1, which >> 1))


@_operation
def paint_magnified(block: _Memory, layer: _Memory) -> None:
    across, down = (  # In sixteenths. The last two bits are those that `scaled` drops.
        (place & 3) << 2 | block.plane(_U + axis) * layer.words(AIM + 2 * axis, 1)[0] >> 14 & 3
        for axis, place in enumerate(_quarters(block, layer))
    )
    _ink(block, layer, formulas.bilinear([block.plane(_TEXELS + corner) for corner in range(4)], across, down))


@_operation
def write_out(block: _Memory, target: _Memory, stride: _Memory) -> None:
    """Writes the block as rows of RGB bytes, with four bytes of junk after each."""
    builder, (red, green, blue) = block.builder, (block.plane(_COLOURS + channel) for channel in range(3))
    both = (red | green << 8).value
    for row in range(SIDE):
        picks = [SIDE * row + lane + half for lane in range(SIDE) for half in (0, PIXELS)]
        octets = builder.bitcast(shuffle(builder, both, picks, blue.value), vector(8, 4 * SIDE))
        store_rgb(builder, octets, builder.add(target.value, builder.mul(stride.value, _I64(row))))
