"""Refuses work in a process that was forked after JAX had started.

A fork copies none of JAX's threads, so the child would wait for them for ever, when it compiles or runs anything large.
"""

import os
import sys

_had_started = _has_lost_threads = False


def has_threads() -> bool:
    return not _has_lost_threads


def require_threads() -> None:
    if _has_lost_threads:
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX would hang in it. Start workers with "
            "multiprocessing.get_context('spawn'). For gymnasium.make_vec, pass vector_kwargs={'context': 'spawn'}, "
            "and for PyTorch's DataLoader, multiprocessing_context='spawn'."
        )


def _before() -> None:
    global _had_started
    # This is asked before the fork because it takes a lock, which the child might inherit in a locked state.
    # Each public way to ask would start JAX. If this private one goes, Python reports the error, and the fork goes on.
    _had_started = sys.modules["jax._src.xla_bridge"].backends_are_initialized()


def _in_child() -> None:
    global _has_lost_threads
    _has_lost_threads = _had_started


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_before, after_in_child=_in_child)
