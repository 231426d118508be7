"""The photo with its red dots. The guess is not drawn."""

from visgym_jax.core.interfaces import Frame
from visgym_jax.renderers.dots import RED, DotsRenderer
from visgym_jax.tasks.counting import Counting, Tally


class CountingRenderer(DotsRenderer[Counting, Tally]):
    def draw(self, state: Tally) -> Frame:
        return self._with_dots(state, state.dots, RED)
