"""One batch over every device of every process. It prints a checksum, which is the same however the slots are spread.

Simulate devices with `--cpu-devices 4`. For two processes, start it twice, with `--process 0` and `--process 1`, and
`--processes 2 --coordinator HOST:PORT`.
"""

import argparse
import zlib

import jax
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import visgym_jax as vg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cpu-devices", type=int, default=1)
parser.add_argument("--coordinator")
parser.add_argument("--processes", type=int)
parser.add_argument("--process", type=int)
args = parser.parse_args()

jax.config.update("jax_num_cpu_devices", args.cpu_devices)
if args.coordinator:
    jax.distributed.initialize(
        args.coordinator, args.processes, args.process, coordinator_bind_address=args.coordinator
    )

mesh = jax.make_mesh((jax.device_count(),), ("slots",), (AxisType.Auto,))
whole, split = PartitionSpec(), PartitionSpec("slots")
batch = vg.Batch(vg.make("maze_2d/easy", resolution=36), num_envs=64, pixels=False)

# States are small, so each process makes them all, and keeps its share.
state = jax.device_put(jax.device_get(batch.reset(jax.random.key(0))[0]), NamedSharding(mesh, split))


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=(whole, split), out_specs=(split, split, whole))
def play(batch, state):
    state, _, seen = vg.rollout(
        batch, lambda _, key, state, frames: (_, batch.oracle(state)), state, jax.random.key(1), 50
    )
    return state, batch.render(state.episodes), jax.lax.psum(seen.steps.reward.sum(), "slots")


state, frames, won = play(batch, state)
leaves = jax.tree.leaves(process_allgather((state, frames), tiled=True))
checksum = zlib.crc32(b"".join(leaf.tobytes() for leaf in leaves))
print(f"{jax.device_count()} devices won {won:.0f} episodes, with checksum {checksum:08x}")
