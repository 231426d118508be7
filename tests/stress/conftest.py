"""Undoes the other tests' compiler settings, so that these, and the processes they start, run as for users."""

import os

import jax

jax.config.update("jax_disable_most_optimizations", False)
del os.environ["XLA_FLAGS"], os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"]
