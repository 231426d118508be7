"""Turns any pytree into one that Orbax stores faithfully, and back, with no leaf cast or reshaped on the way.

Orbax takes no empty array, forgets which kind of scalar it was given, and joins keys with dots. So it gets only plain
arrays under plain names, and a record beside them says what each leaf was.
"""

import ast
import re
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jax.tree_util import KeyPath, SequenceKey, keystr

from visgym_jax.legacy.leaves import recorded
from visgym_jax.runtime.keys import is_key

_DTYPES = re.compile(r"bool|int4|u?int(8|16|32|64)|float(16|32|64)|bfloat16|float8_(e4m3fn|e5m2)|complex(64|128)")


class Leaf(msgspec.Struct, omit_defaults=True):
    kind: Literal["jax", "numpy", "numpy scalar", "python"]
    dtype: str = ""
    shape: tuple[int, ...] = ()
    weak: bool = False  # JAX's weak type, which gives way to the other operand's dtype.
    key: str | None = None  # The generator of a typed key.
    literal: str | None = None  # A value that no array holds, as Python source.


def storable(tree: Any) -> tuple[Any, Any]:
    """Dictionaries and lists of arrays for Orbax, and the record of the leaves as JSON. Refuses what would change."""
    leaves: dict[str, Leaf] = {}

    def visit(path: KeyPath, node: Any) -> Any:
        if node is None:
            return None
        if jax.tree_util.all_leaves([node]):
            leaves[_name(path)] = leaf = _described(path, node)
            if leaf.literal or 0 in leaf.shape:
                return None
            return node if leaf.kind == "jax" else np.asarray(node)
        children = [(keys[0], child) for keys, child in jax.tree.leaves_with_path(node, lambda x: x is not node)]
        visited = {_name((key,)): visit((*path, key), child) for key, child in children}
        if len(visited) < len(children) or any(" at 0x" in repr(key) and not _is_text(key) for key, _ in children):
            raise ValueError(f"Cannot save tree{keystr(path)}: its keys cannot be told apart as text. Use strings.")
        return list(visited.values()) if all(isinstance(key, SequenceKey) for key, _ in children) else visited

    jax.tree.structure(tree)  # It explains keys that cannot be sorted.
    return visit((), tree), msgspec.to_builtins(leaves)


def restored(like: Any, record: Any, metadata: Any, read: Callable[[Any], Any]) -> Any:
    """The stored leaves, in the containers of `like` and on its devices.

    `metadata` is Orbax's tree of what it holds, and `read` restores that with a like tree of `RestoreArgs`.
    """
    import orbax.checkpoint as ocp

    paths, structure = jax.tree.flatten_with_path(like)
    wanted = {_name(path): value for path, value in paths}

    def stored_name(path: KeyPath) -> str:  # With a record, Orbax's keys are names already.
        return _name(path) if record is None else keystr(path, simple=True, separator="/")

    held = {stored_name(path): each for path, each in jax.tree.leaves_with_path(metadata)}
    leaves = msgspec.convert(recorded(held, wanted) if record is None else record, dict[str, Leaf])
    problems = [f"tree{keystr(path)} was not saved" for path, _ in paths if _name(path) not in leaves]
    problems += [f"the saved {name or 'tree'!r} has no place in `like`" for name in leaves if name not in wanted]
    if problems:
        raise ValueError("; ".join(problems[:5]) + ".")
    leaves = {_name(path): _fitted(path, leaves[_name(path)], value) for path, value in paths}

    def how(path: KeyPath, _: Any) -> Any:
        leaf = leaves[name := stored_name(path)]
        if (sharding := _sharding(leaf, wanted[name])) and not leaf.weak:
            return ocp.ArrayRestoreArgs(restore_type=jax.Array, sharding=sharding)
        return ocp.RestoreArgs(restore_type=np.ndarray)

    found = jax.tree.leaves_with_path(read(jax.tree.map_with_path(how, metadata))) if held else []
    arrays = {stored_name(path): array for path, array in found}
    return jax.tree.unflatten(structure, [_rebuilt(leaves[name], arrays.get(name), x) for name, x in wanted.items()])


def _is_text(key: Any) -> bool:
    return isinstance(getattr(key, "key", None), str | bytes)


def _name(path: KeyPath) -> str:
    """The keys between slashes. A character that may mean something to Orbax is given by its code: %2e; is a dot."""
    texts = (keystr((key,), simple=True) for key in path)
    return "/".join(re.sub(r"[^\w-]", lambda odd: f"%{ord(odd[0]):x};", text, flags=re.ASCII) or "%" for text in texts)


def _described(path: KeyPath, value: Any) -> Leaf:
    if type(value) in (str, bytes):
        return Leaf("python", literal=ascii(value))
    if type(value) is int and not -(2**63) <= value < 2**63:
        return Leaf("python", literal=hex(value))
    if type(value) in (bool, int, float, complex):
        return Leaf("python", str(np.asarray(value).dtype))
    is_jax = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
    if is_jax and is_key(value):
        return Leaf("jax", str(value.dtype), value.shape, key=str(jax.random.key_impl(value)))
    what = f"a {type(value).__name__}"
    if is_jax or type(value) is np.ndarray or isinstance(value, np.generic):
        if _DTYPES.fullmatch(dtype := str(value.dtype)):
            if is_jax:
                return Leaf("jax", dtype, value.shape, value.weak_type)
            return Leaf("numpy" if isinstance(value, np.ndarray) else "numpy scalar", dtype, value.shape)
        what = f"the dtype {dtype}"
    raise ValueError(
        f"Cannot save tree{keystr(path)}: {what} would not come back as it is. A leaf is a JAX or NumPy array of "
        "numbers, a typed key, a number, a string or bytes."
    )


def _fitted(path: KeyPath, leaf: Leaf, like: Any) -> Leaf:
    """The leaf as it will be returned. An array goes where `like` is, on the host or a device, if their dtypes agree.

    A loop's first values seldom have the types of its later ones. So any scalar stands for any other, and a NumPy array
    for what JAX makes of it. Those come back as they were saved.
    """
    dtype, shape = getattr(like, "dtype", None), getattr(like, "shape", ())
    if (str(dtype), shape) == (leaf.dtype, leaf.shape):
        if leaf.kind in ("jax", "numpy") and isinstance(like, np.ndarray):
            leaf = msgspec.structs.replace(leaf, kind="numpy")
        elif leaf.kind == "numpy" and getattr(like, "sharding", None):
            leaf = msgspec.structs.replace(leaf, kind="jax")
    else:
        is_scalar = shape == () and not leaf.key and not (dtype is not None and is_key(like))
        was_traced = isinstance(like, np.ndarray) and leaf.kind == "jax" and str(jnp.result_type(like)) == leaf.dtype
        if shape != leaf.shape or not (is_scalar or was_traced):
            saved = f"{leaf.dtype}{list(leaf.shape)}" if leaf.dtype else "a Python value"
            given = f"a Python {type(like).__name__}" if dtype is None else f"{dtype}{list(shape)}"
            raise ValueError(f"tree{keystr(path)} was saved as {saved}, and is {given} in `like`.")
    if leaf.kind == "jax" and not leaf.key and str(jax.dtypes.canonicalize_dtype(leaf.dtype)) != leaf.dtype:
        raise ValueError(f"tree{keystr(path)} was saved as {leaf.dtype}, which needs jax_enable_x64.")
    return leaf


def _sharding(leaf: Leaf, like: Any) -> jax.sharding.Sharding | None:
    """None for what is read on the host. Orbax commits what it places, which then cannot mix with sharded arrays."""
    is_placed = leaf.kind == "jax" and getattr(like, "committed", True)
    return getattr(like, "sharding", None) if is_placed else None


def _rebuilt(leaf: Leaf, array: Any, like: Any) -> Any:
    if leaf.literal:
        return ast.literal_eval(leaf.literal)
    if 0 in leaf.shape:
        words = jax.random.key_data(jax.random.key(0, impl=leaf.key)).shape if leaf.key else ()
        array = np.zeros(leaf.shape + words, np.uint32 if leaf.key else leaf.dtype)
    if leaf.kind != "jax":
        array = np.asarray(array)
        return array if leaf.kind == "numpy" else array.item() if leaf.kind == "python" else array[()]
    if leaf.key and not is_key(array):
        array = jax.random.wrap_key_data(array, impl=leaf.key)
    if leaf.weak and jnp.result_type(zero := np.zeros((), leaf.dtype).item()) == leaf.dtype:
        array = jnp.full(leaf.shape, zero).at[...].set(array)  # Only a Python number is weak, and an update keeps that.
    return jax.device_put(array, _sharding(leaf, like))
