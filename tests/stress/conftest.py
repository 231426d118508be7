"""Undoes the other tests' compiler settings, so that these, and the processes they start, run as for users."""

import os

import jax

jax.config.update("jax_disable_most_optimizations", False)
os.environ.pop("XLA_FLAGS", None)
