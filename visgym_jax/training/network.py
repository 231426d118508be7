"""A small network from a frame to a policy and a value. All tasks share it, but for the last layers."""

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float32, UInt8


def _neighbourhoods(grid: Float32[Array, "batch rows cols channels"]) -> Float32[Array, "batch rows cols 9*channels"]:
    """With a dense layer, a 3 x 3 convolution. Inside a scan on CPU, XLA's own is many times slower to train."""
    padded, cells = jnp.pad(grid, ((0, 0), (1, 1), (1, 1), (0, 0))), grid.shape[1]
    return jnp.concatenate([padded[:, y : y + cells, x : x + cells] for y in range(3) for x in range(3)], axis=-1)


class Network(nn.Module):
    head_sizes: tuple[int, ...]
    patch: int
    channels: int
    blocks: int
    width: int

    @nn.compact
    def __call__(
        self, frames: UInt8[Array, "batch side side 3"], time_left: Float32[Array, " batch"], task: int
    ) -> tuple[Float32[Array, "batch size"], Float32[Array, " batch"]]:
        """Only the value sees `time_left`, the share of the cap that remains."""
        count, cells = len(frames), frames.shape[1] // self.patch
        patches = frames.reshape(count, cells, self.patch, cells, -1).swapaxes(2, 3).reshape(count, cells, cells, -1)
        # What all frames share would drown a small marker. It is taken from the frames given to `init`, and not learnt.
        usual = lax.stop_gradient(self.param(f"usual_{task}", lambda _: patches.mean(axis=0)))
        grid = nn.relu(nn.Dense(self.channels)((patches - usual) / 64))
        for _ in range(self.blocks):
            grid += nn.relu(nn.Dense(self.channels)(_neighbourhoods(grid)))
        features = nn.relu(nn.LayerNorm()(nn.Dense(self.width)(nn.relu(nn.Dense(16)(grid)).reshape(count, -1))))
        features += nn.relu(nn.Dense(self.width)(features))

        policy = nn.Dense(self.head_sizes[task], kernel_init=nn.initializers.zeros, name=f"policy_{task}")
        critic = nn.relu(nn.Dense(64)(jnp.column_stack([features, 4 * time_left])))
        return policy(features), nn.Dense(1, kernel_init=nn.initializers.zeros, name=f"value_{task}")(critic)[:, 0]
