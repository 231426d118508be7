"""The mesh unturned and turned, side by side."""

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.data.scenes.bank import SceneBank
from visgym_jax.data.scenes.toys import KINDS
from visgym_jax.kernels.solids import draw_solids
from visgym_jax.kernels.triangles import draw_mesh
from visgym_jax.tasks.mental_rotation_3d_objaverse import Exhibit, MentalRotation3DObjaverse


class MentalRotation3DObjaverseRenderer(Renderer[MentalRotation3DObjaverse, Exhibit]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or self.task.render_size, self.resolution or 2 * self.task.render_size, 3

    @property
    def bank_view(self) -> tuple[int, int]:
        return self.frame_shape[0], self.frame_shape[1] // 2

    @property
    def min_resolution(self) -> int:
        return 48

    def draw(self, state: Exhibit) -> Frame:
        bank, kernels, (height, width, _) = self.task.bank, self.task.kernels, self.frame_shape
        slot = bank.slot(state.mesh)
        if isinstance(bank, SceneBank):
            parts = bank.arrays["parts"][slot]
            return draw_solids(slot, parts, KINDS, state.rotation, (height, width), kernels=kernels)
        return draw_mesh(bank.arrays, slot, state.rotation, width, kernels=kernels)
