"""The optimiser of a run, with its schedule."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from visgym_jax.training.settings import Hyperparameters

_WARM_UP = 50  # Steps of the optimiser, or a tenth of them if that is fewer.


def optimiser_for(own: Hyperparameters, count: int) -> optax.GradientTransformation:
    """For a run in which it takes `count` steps."""
    if count >= 1 << 31:  # optax counts them in 32 bits.
        raise ValueError(f"The optimiser would take {count:,} steps, over its limit of 2^31. Lower steps or epochs.")
    falling = optax.linear_schedule(own.learning_rate, 0, count)

    def rate(step: Any) -> Any:
        return falling(step) * jnp.minimum(1, (step + 1) / min(_WARM_UP, count / 10))

    if own.optimiser == "adam":
        return optax.chain(optax.clip_by_global_norm(1), optax.adam(rate, eps=1e-6))
    muon = optax.contrib.muon(rate, ns_steps=3, beta=0.9, consistent_rms=0.3, muon_weight_dimension_numbers=_matrices)
    return optax.chain(optax.clip_by_global_norm(1), muon)


def _matrices(params: Any) -> Any:
    """Muon takes each layer's kernel as a matrix from all its inputs to its outputs. Adam takes the other arrays."""

    def axes(path: Any, leaf: Any) -> Any:
        is_matrix = path[-1].key in ("kernel", "recurrent") and min(leaf.shape[-2:]) > 1
        return optax.contrib.MuonDimensionNumbers(tuple(range(leaf.ndim - 1)), leaf.ndim - 1) if is_matrix else None

    return jax.tree.map_with_path(axes, params)
