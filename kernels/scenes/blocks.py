"""What the scene kernel's CPU body does to a block of 8 x 8 pixels, and to a group of up to 64 blocks.

A group's vectors have a lane for each block, and a set of its blocks is an integer with a bit for each. Arguments are
raw addresses, and nothing checks bounds. LLVM cuts a long vector into the registers that there are.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from visgym_jax.kernels.colours_numba import store_rgb
from visgym_jax.kernels.scenes import formulas
from visgym_jax.kernels.scenes.formulas import QUARTER_BITS
from visgym_jax.kernels.scenes.scene import FULL
from visgym_jax.runtime.vectors import call_intrinsic, load, opaque, paired_products, shuffle, splat, store, vector

SIDE = 8
PIXELS = GROUP = SIDE * SIDE
_LANES = 16  # Those of one register. Painting goes register by register, since LLVM would spill a whole block's.
_UNPACKED = [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15]  # The order in which AVX2 widens lanes.
_ROWS, _COLUMNS = zip(*(divmod(pixel, SIDE) for pixel in range(PIXELS)), strict=True)

# The planes of a block's memory and of a group's, each of 64 16-bit numbers. Those of 32-bit numbers take two.
_U, _V, _COLOURS, _TEXELS, PLANES = 0, 1, 2, 5, 7  # The texels take the place of their own indices.
_STEPS, _STARTS, _LEAST, _MOST, _CORNERS, GROUP_PLANES = 0, 4, 8, 10, 12, 16
# The words of a frame's table and of a layer's. Each holds a 16-bit number twice, but for `FILM`, `STRIDE` and `START`.
FILM, CAMERA, FADE, SKY, FRAME_WORDS = 0, 6, 10, 13, 19
AIM, MIP, STRIDE, START, BOUNDS, INKS, LAYER_WORDS = 0, 4, 7, 8, 9, 14, 29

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

    def paired(self, other: "_Vector | int", bits: int) -> "_Vector":
        """`paired_products`, with both taken as numbers of that many bits."""
        pair = (self.builder.bitcast(each, vector(bits, 256 // bits)) for each in (self.value, self.alike(other)))
        return _Vector(self.builder, paired_products(self.builder, *pair))

    def picked(self, picks: Sequence[int], other: "_Vector | None" = None) -> "_Vector":
        return _Vector(self.builder, shuffle(self.builder, self.value, picks, other.value if other else None))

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
    lanes: int = PIXELS

    def at(self, offset: int) -> Any:
        return self.builder.add(self.value, _I64(offset))

    def plane(self, index: int, bits: int = 16) -> _Vector:
        return _Vector(self.builder, load(self.builder, self.at(2 * PIXELS * index), vector(bits, self.lanes)))

    def put(self, index: int, values: _Vector) -> None:
        store(self.builder, values.value, self.at(2 * PIXELS * index))

    def words(self, first: int, count: int, bits: int = 16, lanes: int = PIXELS) -> list[_Vector]:
        """Words of a table, each in all lanes."""
        words = (load(self.builder, self.at(4 * at), _I32) for at in range(first, first + count))
        spread = (splat(self.builder, word, lanes * bits // 32) for word in words)
        return [_Vector(self.builder, self.builder.bitcast(each, vector(bits, lanes))) for each in spread]

    def ahead(self, count: "_Memory", size: int) -> "_Memory":
        return _Memory(self.builder, self.builder.add(self.value, self.builder.mul(count.value, _I64(size))))

    def parts(self, bits: int = 16) -> list["_Memory"]:
        """Views of the planes, each with `_LANES` of their numbers."""
        return [_Memory(self.builder, self.at(at * bits // 8), _LANES) for at in range(0, PIXELS, _LANES)]


def _operation(function: Callable[..., Any]) -> Any:
    """Makes an intrinsic of a function that emits code. It takes a tuple of int64, and returns one or nothing."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        values = (builder.extract_value(args[0], at) for at in range(args[0].type.count))
        return function(*(_Memory(builder, value) for value in values)) or _I64(0)

    def typer(_: Any, args: Any) -> Any:
        return numba.int64(numba.types.UniTuple(numba.int64, len(args))), generate

    typer.__name__ = function.__name__
    return intrinsic(typer)


def _numbers(builder: Any, values: Sequence[int]) -> _Vector:
    return _Vector(builder, vector(32, len(values))(list(values)))


def _centred(frame: _Memory, axis: int, place: _Vector) -> _Vector:
    film = frame.words(FILM, 6, 32, place.value.type.count)
    return formulas.centred(place, *film[2 + axis :: 2]).of(16)


def _is_shown(frame: _Memory, x: _Vector, y: _Vector) -> _Vector:
    film = frame.words(FILM, 4, 32)
    return formulas.is_shown(x, *film[0::2]) & formulas.is_shown(y, *film[1::2])


def _extremes(group: _Memory, affine: _Memory) -> Iterator[list[_Vector]]:
    """The least and the greatest fixed-point x of each block, and then those of y."""
    for axis in range(2):
        start, (per_x, per_y) = group.plane(_STARTS + 2 * axis, 32), affine.words(3 * axis, 2, 32)
        yield [start + (per_x.clip(*side) + per_y.clip(*side)) * (SIDE - 1) for side in ((None, 0), (0, None))]


@_operation
def survey(group: _Memory, frame: _Memory, affine: _Memory, origins: _Memory) -> None:
    """Finds where the blocks lie in the picture, and a box in (u, v) around each."""
    for axis in range(2):
        per_x, per_y, shift = affine.words(3 * axis, 3, 32)
        group.put(_STEPS + 2 * axis, per_x * _numbers(group.builder, _COLUMNS) + per_y * _numbers(group.builder, _ROWS))
        group.put(_STARTS + 2 * axis, per_x * origins.plane(0, 32) + per_y * origins.plane(2, 32) + shift)
    xs, ys = ([_centred(frame, axis, end) for end in ends] for axis, ends in enumerate(_extremes(group, affine)))
    camera = frame.words(CAMERA, 4)
    for axis, ends in enumerate(zip(*(formulas.point(x, y, camera) for x in xs for y in ys), strict=True)):
        group.put(_LEAST + axis, functools.reduce(lambda a, b: a.clip(None, b), ends))
        group.put(_MOST + axis, functools.reduce(lambda a, b: a.clip(b, None), ends))


@_operation
def partly_shown(group: _Memory, frame: _Memory, affine: _Memory) -> Any:
    """The blocks that may be more than padding."""
    return _is_shown(frame, *(ends[0] for ends in _extremes(group, affine))).bits()


@_operation
def wholly_shown(group: _Memory, frame: _Memory, affine: _Memory) -> Any:
    return _is_shown(frame, *(ends[1] for ends in _extremes(group, affine))).bits()


@_operation
def missed(group: _Memory, layer: _Memory) -> Any:
    """The blocks in which the layer is clear."""
    left, right, top, bottom = layer.words(BOUNDS, 4)
    beside = (group.plane(_MOST) < left) | (right < group.plane(_LEAST))
    return (beside | (group.plane(_MOST + 1) < top) | (bottom < group.plane(_LEAST + 1))).bits()


@_operation
def uncovered(group: _Memory, layer: _Memory) -> Any:
    """The blocks in which something may show through the layer."""
    return (group.plane(_LEAST + 1) < layer.words(BOUNDS + 4, 1)[0]).bits()


def _start(group: _Memory, index: _Memory, axis: int, lanes: int = PIXELS) -> _Vector:
    return group.ahead(index, 4).words((_STARTS + 2 * axis) * PIXELS // 2, 1, 32, lanes)[0]


def _places(group: _Memory, index: _Memory) -> list[_Vector]:
    """The fixed-point x and y in the picture of a block's pixels."""
    return [group.plane(_STEPS + 2 * axis, 32) + _start(group, index, axis) for axis in range(2)]


@_operation
def pad(block: _Memory, group: _Memory, frame: _Memory, index: _Memory) -> None:
    """Blackens the pixels that are padding."""
    shown = _is_shown(frame, *_places(group, index)).of(16)
    for plane in range(_COLOURS, _COLOURS + 3):
        block.put(plane, block.plane(plane) & shown)


def _put_point(block: _Memory, frame: _Memory, x: _Vector, y: _Vector) -> None:
    for plane, values in zip((_U, _V), formulas.point(x, y, frame.words(CAMERA, 4)), strict=True):
        block.put(plane, values)


@_operation
def locate(block: _Memory, group: _Memory, frame: _Memory, index: _Memory) -> None:
    _put_point(block, frame, *(_centred(frame, *each) for each in enumerate(_places(group, index))))


@_operation
def locate_upright(block: _Memory, group: _Memory, frame: _Memory, index: _Memory, affine: _Memory) -> None:
    """`locate` under a map that does not turn, so that a column has one x and a row has one y."""
    steps = (affine.words(4 * axis, 1, 32, SIDE)[0] * _numbers(block.builder, range(SIDE)) for axis in range(2))
    x, y = (_centred(frame, axis, step + _start(group, index, axis, SIDE)) for axis, step in enumerate(steps))
    _put_point(block, frame, x.picked(_COLUMNS), y.picked(_ROWS))


@_operation
def paint_sky(block: _Memory, frame: _Memory) -> None:
    share = formulas.faded(block.plane(_U), block.plane(_V), frame.words(FADE, 3))
    for channel in range(3):
        first, second = frame.words(SKY + 2 * channel, 2)
        block.put(_COLOURS + channel, formulas.sky(share, first, second, 0xFF))


def _quarters(block: _Memory, aim: list[_Vector]) -> list[_Vector]:
    return [formulas.scaled(block.plane(_U + at), *aim[2 * at : 2 * at + 2]) for at in range(2)]


def _put_indices(block: _Memory, layer: _Memory, right: Any, below: Any) -> None:
    """The indices go through memory, since loading them is quicker than taking them out of a register."""
    *aim, wrap, width, last, stride = layer.words(AIM, 8, lanes=_LANES)
    for part, indices in zip(block.parts(), block.parts(32), strict=True):
        s, t = _quarters(part, aim)
        column = ((s >> QUARTER_BITS) + right & (wrap & 0x3FFF)).clip(None, width)
        row = ((t >> QUARTER_BITS) + below).clip(0, last)
        for half in range(2):
            pairs = column.picked([lane + other for lane in _UNPACKED[8 * half :][:8] for other in (0, _LANES)], row)
            _Memory(block.builder, indices.at(32 * half)).put(_TEXELS, pairs.paired(stride, 16))


def _texels(block: _Memory, layer: _Memory, texels: _Memory) -> Iterator[_Vector]:
    """The texels at the block's indices, part by part."""
    builder = block.builder
    start = builder.sext(load(builder, layer.at(4 * START), _I32), _I64)
    first = builder.inttoptr(builder.add(texels.value, builder.shl(start, _I64(1))), _I16.as_pointer())
    for indices in _Memory(builder, opaque(builder, block.at(2 * PIXELS * _TEXELS))).parts(32):
        halves = [vector(16, 8)(None)] * 2
        for lane in range(0, _LANES, 2):  # Loads are the limit, so one brings two indices.
            both = opaque(builder, load(builder, indices.at(4 * _UNPACKED.index(lane)), _I64))
            for at, index in enumerate((builder.and_(both, _I64(0xFFFFFFFF)), builder.lshr(both, _I64(32))), lane):
                texel = builder.load(builder.gep(first, [index]))
                halves[at // 8] = builder.insert_element(halves[at // 8], texel, _I32(at % 8))
        yield _Vector(builder, shuffle(builder, halves[0], range(_LANES), halves[1]))


@_operation
def find_texels(block: _Memory, layer: _Memory) -> None:
    _put_indices(block, layer, 0, 0)


@_operation
def fetch(block: _Memory, layer: _Memory, texels: _Memory) -> Any:
    """Looks up what `find_texels` found. Returns 0 if all of it is clear."""
    found = list(_texels(block, layer, texels))
    for part, texel in zip(block.parts(), found, strict=True):
        part.put(_TEXELS, texel)
    return (functools.reduce(_Vector.__and__, found) >> 12 & FULL < FULL).bits()


@_operation
def paint(block: _Memory, layer: _Memory) -> None:
    """`formulas.inked` comes to `17 * (the weighted sum + 15) >> 8`. In bytes, one instruction adds up two products."""
    for part in block.parts():
        texel = part.plane(_TEXELS)
        first_third, second_behind = texel & 0x0F0F, texel >> 4 & 0x0F0F
        behind_second = _Vector(block.builder, call_intrinsic(block.builder, "llvm.bswap.v16i16", second_behind.value))
        zeroth_one = (first_third + behind_second).paired(-1, 8) + (FULL | 1 << 8)
        for channel in range(3):
            inks = layer.words(INKS + 5 * channel, 3, lanes=_LANES)
            total = inks[0].paired(first_third, 8) + (part.plane(_COLOURS + channel) | inks[1]).paired(behind_second, 8)
            total += inks[2].paired(zeroth_one, 8)
            part.put(_COLOURS + channel, (total.of(32) * (17 << 8) >> 16).of(16))


@_operation
def fetch_corner(block: _Memory, group: _Memory, layer: _Memory, texels: _Memory, corner: _Memory) -> None:
    """Looks up one of the four texels, in reading order, that `paint_magnified` mixes."""
    which = _Vector(block.builder, splat(block.builder, block.builder.trunc(corner.value, _I16), _LANES))
    _put_indices(block, layer, which & 1, which >> 1)
    for part, texel in zip(group.ahead(corner, 2 * PIXELS).parts(), _texels(block, layer, texels), strict=True):
        part.put(_CORNERS, texel)


@_operation
def paint_magnified(block: _Memory, group: _Memory, layer: _Memory) -> None:
    for part, corners in zip(block.parts(), group.parts(), strict=True):
        aim = layer.words(AIM, 4, lanes=_LANES)
        across, down = (  # In sixteenths. The last two bits are those that `scaled` drops.
            (place & 3) << 2 | part.plane(_U + axis) * aim[2 * axis] >> 14 & 3
            for axis, place in enumerate(_quarters(part, aim))
        )
        weights = formulas.bilinear([corners.plane(_CORNERS + corner) for corner in range(4)], across, down)
        for channel in range(3):
            terms = layer.words(INKS + 5 * channel, 5, lanes=_LANES)
            part.put(_COLOURS + channel, formulas.inked(part.plane(_COLOURS + channel), weights, terms, 0xFF))


@_operation
def write_out(block: _Memory, target: _Memory, stride: _Memory) -> None:
    """Writes the block as rows of RGB bytes, with four bytes of junk after each."""
    builder, (red, green, blue) = block.builder, (block.plane(_COLOURS + channel) for channel in range(3))
    both = (red | green << 8).value
    for row in range(SIDE):
        picks = [SIDE * row + lane + half for lane in range(SIDE) for half in (0, PIXELS)]
        octets = builder.bitcast(shuffle(builder, both, picks, blue.value), vector(8, 4 * SIDE))
        store_rgb(builder, octets, builder.add(target.value, builder.mul(stride.value, _I64(row))))
