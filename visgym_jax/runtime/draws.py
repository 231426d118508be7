"""Cheap random numbers for generating instances.

A counter-based integer hash stands in for threefry, whose rounds would cost more than the rest of a reset. Since the
arithmetic is all here, a seed gives the same draws on every JAX version and device, with or without x64.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int, Int32, PRNGKeyArray, UInt32

Shape = tuple[int, ...]
_GOLDEN = np.uint32(0x9E3779B9)


def mix(word: Any) -> Any:
    """A bijection of uint32 in which every input bit flips about half of the output bits."""
    word = (word ^ word >> 16) * np.uint32(0x21F0AAAD)
    word = (word ^ word >> 15) * np.uint32(0x735A2D97)
    return word ^ word >> 15


class Part(NamedTuple):
    """For `fingerprint`: an array that counts as if it had only the entries that are flagged."""

    values: Any
    flags: Any


def fingerprint(tree: Any) -> UInt32[Array, ""]:
    """A hash of the values, and their places, in a tree of arrays. Real numbers count by their float32 bits."""

    def words(leaf: Array) -> Array:
        real = jnp.issubdtype(leaf.dtype, jnp.floating)
        return leaf.astype(jnp.float32 if real else jnp.int32).view(jnp.uint32).ravel()

    leaves = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Part))
    parts = [x if isinstance(x, Part) else Part(x, np.ones(np.shape(x), bool)) for x in leaves]
    values = jnp.concatenate([words(jnp.asarray(part.values)) for part in parts])
    numbers: Any = jnp if any(isinstance(leaf, Part) for leaf in leaves) else np  # Then the places are constants.
    flags = numbers.concatenate([part.flags.ravel() for part in parts])
    return mix((mix(values ^ mix(flags.cumsum(dtype=np.uint32))) * flags).sum(dtype=jnp.uint32))


class Draws:
    """A stream of random numbers from one key. It is stateful: each call advances a counter, and gives new numbers.

    The counter lives in Python, where the body of a traced loop runs only once. Inside such a loop, draw from
    `fork(iteration)`, or every iteration gets the same numbers.
    """

    def __init__(self, low: UInt32[Array, ""], high: UInt32[Array, ""]) -> None:
        self.words = (low, high)
        self._used = 0

    @classmethod
    def from_key(cls, key: PRNGKeyArray) -> "Draws":
        return cls._unforked(key).fork(0)

    @classmethod
    def words_of(cls, key: PRNGKeyArray) -> UInt32[Array, " 2"]:
        """The seed for which `Draws(*seed).fork(0)` equals `from_key(key)`."""
        return cls._unforked(key).seed

    @classmethod
    def _unforked(cls, key: PRNGKeyArray) -> "Draws":
        if isinstance(key, int | np.integer) or (np.shape(key) == () and jnp.issubdtype(key.dtype, jnp.integer)):
            raise TypeError("Expected a key, not a seed. Pass jax.random.key(seed).")
        data = jax.random.key_data(key)
        if data.ndim != 1:
            raise ValueError(f"Expected one key, not an array of {data.shape[:-1]} keys. Use jax.vmap for a batch.")
        draws = cls(data[0], data[1])
        for word in data[2:]:
            draws = draws.fork(word)
        return draws

    @property
    def seed(self) -> UInt32[Array, " 2"]:
        """The stream's two seed words. `Draws(*seed)` replays it from the start."""
        return jnp.stack(self.words)

    def key(self) -> PRNGKeyArray:
        """These draws as an ordinary JAX key."""
        return jax.random.wrap_key_data(self.seed, impl="threefry2x32")

    def fork(self, index: Int[ArrayLike, ""]) -> "Draws":
        """An independent stream for each `index`. It does not depend on what has been drawn so far."""
        low, high = self.words
        low = mix(low ^ mix(jnp.asarray(index).astype(jnp.uint32) + _GOLDEN))
        high = mix(high + low)
        return Draws(mix(low + high + _GOLDEN), high)

    def bits(self, shape: Shape = ()) -> UInt32[Array, "..."]:
        first, self._used = self._used, self._used + math.prod(shape)
        return self.word(np.arange(first, self._used, dtype=np.uint32).reshape(shape))

    def word(self, counter: Any) -> UInt32[Array, "..."]:
        """The random word at position `counter` of the stream that `bits` reads. The stream does not advance."""
        low, high = self.words
        return mix(mix(low + jnp.asarray(counter, jnp.uint32) * _GOLDEN) ^ high)

    def integers(self, count: Int[ArrayLike, "..."], shape: Shape = ()) -> Int32[Array, "..."]:
        """Uniform in 0 .. `count` - 1."""
        return (self.bits(shape) % jnp.asarray(count).astype(jnp.uint32)).astype(jnp.int32)

    def uniform(self, shape: Shape = ()) -> Float32[Array, "..."]:
        """Uniform in the open interval (0, 1)."""
        return ((self.bits(shape) >> 9).astype(jnp.float32) + 0.5) / (1 << 23)

    def normal(self, shape: Shape = ()) -> Float32[Array, "..."]:
        return math.sqrt(2) * jax.lax.erf_inv(2 * self.uniform(shape) - 1)

    def choice(self, allowed: Bool[Array, " n"]) -> Int32[Array, ""]:
        """The index of a uniformly chosen true entry, or -1 if there is none."""
        spare = len(allowed).bit_length()
        priorities = (self.bits(allowed.shape) >> spare + 1 << spare).astype(jnp.int32)
        best = jnp.where(allowed, priorities | np.arange(len(allowed), dtype=np.int32), -1).max()
        return jnp.where(best < 0, -1, best & (1 << spare) - 1)

    def permutation(self, count: int) -> Int32[Array, " count"]:
        """A uniform permutation of 0 .. `count` - 1."""
        if count > 16:
            return jnp.argsort(self.bits((count,))).astype(jnp.int32)
        # Each place in turn is inserted at a uniform rank among the earlier ones. For a short permutation this is far
        # quicker than sorting random keys.
        ranks = jnp.zeros(count, jnp.int32)
        for place in range(1, count):
            rank = self.integers(place + 1)
            ranks = jnp.where(np.arange(count) == place, rank, ranks + (ranks >= rank))
        # Fused into what compares the ranks in pairs, these hashes can take minutes to compile for a CPU.
        return jax.lax.platform_dependent(ranks, cpu=jax.lax.optimization_barrier, default=lambda same: same)
