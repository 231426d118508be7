"""The generator of `Draws` in Numba, for the CPU versions of the instance generators. An int64 holds each uint32."""

from visgym_jax.runtime.compiling import inlined

_WORD, _GOLDEN = 0xFFFFFFFF, 0x9E3779B9


@inlined
def _mix(word: int) -> int:
    word &= _WORD
    word = (word ^ word >> 16) * 0x21F0AAAD & _WORD
    word = (word ^ word >> 15) * 0x735A2D97 & _WORD
    return word ^ word >> 15


@inlined
def fork(low: int, high: int, index: int) -> tuple[int, int]:
    low = _mix(low ^ _mix(index + _GOLDEN))
    high = _mix(high + low)
    return _mix(low + high + _GOLDEN), high


@inlined
def bits(low: int, high: int, counter: int) -> int:
    """The random word at position `counter` of the stream with this seed, as `Draws.word` gives it."""
    return _mix(_mix(low + counter * _GOLDEN) ^ high)
