"""Opens the items that earlier releases generated for a task."""

from typing import Any

from PIL import Image

from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.labelled.counting import Wanted
from visgym_jax.data.meshes import MeshDataset, MeshSource
from visgym_jax.data.meshes.surfaces import Surface
from visgym_jax.data.photos import PhotoDataset, PhotoFit, PhotoSource
from visgym_jax.data.photos.colours import FIT, PANEL
from visgym_jax.legacy.clips import EarlierClips
from visgym_jax.legacy.counting import EarlierCounting
from visgym_jax.legacy.earlier import EarlierItems
from visgym_jax.legacy.generators import first_scenes, landscapes, toys
from visgym_jax.legacy.pointing import EarlierPointing
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.tasks.colorization import Colorization
from visgym_jax.tasks.counting import Counting
from visgym_jax.tasks.mental_rotation_3d_objaverse import MentalRotation3DObjaverse
from visgym_jax.tasks.referring_dot_pointing import ReferringDotPointing
from visgym_jax.tasks.video_unshuffle import VideoUnshuffle


def earlier_items(task: Any, source: Any, view: Any) -> EarlierItems:
    match task:
        case Colorization():
            return _Colourful(source, view, FIT)
        case Counting():
            return EarlierCounting(source, Wanted((task.min_count, task.max_count), *view))
        case MentalRotation3DObjaverse():
            return _Toys(source, view, task.kernels)
        case ReferringDotPointing():
            return EarlierPointing(source, *view)
        case VideoUnshuffle():
            return EarlierClips(source, task.num_frames, view)
    return _Landscapes(source, view, task.fit)


class _Landscapes(EarlierItems, PhotoDataset):
    def __init__(self, source: PhotoSource, size: tuple[int, int], fit: PhotoFit) -> None:
        super().__init__()
        PhotoDataset.__init__(self, source, size, fit)

    def name_in(self, revision: int, seed: int) -> str:
        return f"scene-{seed}" if revision == 1 else f"landscape-{seed}"

    def picture(self, seed: int) -> Image.Image:
        return landscapes.draw_landscape(seed, max(self._size))

    def decode(self, item: int) -> Arrays:
        revision, seed = self.revision_and_seed(item)
        image = first_scenes.draw_scene(seed) if revision == 1 else self.picture(seed)
        return self._prepare(image, (landscapes.SIDE, landscapes.SIDE))


class _Colourful(_Landscapes):
    """An item has no `points`, since a stored state holds its own."""

    def name_in(self, revision: int, seed: int) -> str:
        return f"scene-{seed}" if revision == 1 else f"colourful-{seed}"

    def picture(self, seed: int) -> Image.Image:
        return landscapes.draw_colourful_landscape(seed, PANEL[0])


class _Toys(EarlierItems, MeshDataset):
    def __init__(self, source: MeshSource, panel: tuple[int, int], kernels: Kernels) -> None:
        super().__init__()
        MeshDataset.__init__(self, source, panel, kernels)

    def name_in(self, revision: int, seed: int) -> str:
        return f"toy-{seed}" if revision == 1 else f"turned-toy-{seed}"

    def stamp(self, item: int) -> object:
        return toys.VERSION

    def surface(self, item: int) -> Surface:
        revision, seed = self.revision_and_seed(item)
        return toys.make_toy(seed) if revision == 1 else toys.make_turned_toy(seed)
