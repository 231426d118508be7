"""The triangle kernel: a rotated mesh, depth-buffered and lit, beside its portrait, a cached unrotated view.

Each face has its own patch of texels, which hold colour, metalness, roughness, normal and emitted light. So any mix of
materials and textures is drawn with one look-up for each pixel. The camera looks along -z, and stands as near as the
rotated mesh allows. The bodies agree to within two levels of 255, except where a pixel's centre lies on the edge of a
face or of a texel.
"""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32, Int32, UInt8

from visgym_jax.kernels.overlays import Frame
from visgym_jax.kernels.triangles import jax_body
from visgym_jax.kernels.triangles.scene import BACKGROUND, FACE_MULTIPLE, Meshes, Pose, lay_out, pack_glows, pack_texels
from visgym_jax.runtime.dispatch import Kernels, dispatch, late
from visgym_jax.runtime.entries import entry

__all__ = ["BACKGROUND", "FACE_MULTIPLE", "draw_mesh", "lay_out", "pack_glows", "pack_texels", "portrait"]


def draw_mesh(
    meshes: Mapping[str, Any], mesh: Int32[Array, ""], rotation: Float32[Array, "3 3"], width: int, *, kernels: Kernels
) -> Frame:
    """Draws one of a stack of `Meshes`: its portrait at the left, and rotated at the right. Mesh -1 gives `MISSING`."""
    shared = Meshes(*(meshes[name] for name in Meshes._fields))
    _require_fit(shared, rotation, width)
    result = jax.ShapeDtypeStruct((shared.portrait.shape[1], width, 3), jnp.uint8)
    scene = Pose(jnp.where(mesh < len(shared.corners), mesh, -1).astype(jnp.int32), rotation.astype(jnp.float32))
    bodies = functools.partial(jax_body.draw, width), late(f"{__name__}.numba_body:draw")
    return dispatch(*bodies, result, scene, *shared, kernels=kernels, cost=20 * result.size)


def _require_fit(meshes: Meshes, rotation: Array, width: int) -> None:
    """Checks every dtype and shape, because the CPU body checks no bounds.

    It reads the faces in whole vectors and copies the portrait's rows by address, so arrays of any other shape would
    make it read or write outside its buffers.
    """
    count, faces, (_, height, half, *_) = len(meshes.corners), meshes.corners.shape[-1], meshes.portrait.shape
    found = [(x.dtype, x.shape) for x in meshes]
    texels = (np.int32, (count, max(1, meshes.texels.shape[1]), 2))
    needed: list[Any] = [(np.float32, (count, 9, faces)), (np.float32, (count, 4, faces)), texels]
    needed.append((np.uint8, (count, height, width // 2, 3)))
    if found != needed or not (faces and half) or faces % FACE_MULTIPLE or rotation.shape != (3, 3):
        raise ValueError(
            f"These meshes were not made for a frame that is {width} pixels wide: their arrays are {found}."
        )


@entry  # Loaders call it from threads of their own, which have the user's settings.
@functools.partial(jax.jit, static_argnums=(1, 2))
def portrait(mesh: Mapping[str, Any], size: tuple[int, int], kernels: Kernels) -> UInt8[Array, "height width 3"]:
    """Draws one mesh unrotated, in a panel of (height, width). `mesh` has every array of `Meshes` except `portrait`."""
    meshes = {name: array[None] for name, array in mesh.items()} | {"portrait": np.zeros((1, *size, 3), np.uint8)}
    return draw_mesh(meshes, jnp.int32(0), jnp.eye(3), 2 * size[1], kernels=kernels)[:, size[1] :]
