"""The Fourier neural operator's settings, abilities and cost."""

from collections.abc import Iterable
from math import prod
from typing import Annotated

from pydantic import Field

from widthlab.config.base import Count, Real
from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError
from widthlab.models.model import Depth, Layered


class Fno(Layered):
    network = "widthlab.models.fno.network:FourierNeuralOperator"
    title = "FNO"

    depth: Depth = 4
    modes: Annotated[Count, Field(le=4096)] = 16
    padding: Annotated[Real, Field(ge=0, le=1)] = 0.0
    folds: bool = Field(True, exclude=True)
    """False in runs of format 1, which read a finer input at the output's points alone."""

    def padded(self, grid: Iterable[int]) -> tuple[int, ...]:
        return tuple(size + round(self.padding * size) for size in grid)

    def check(self, sizes: Sizes, optimiser: str) -> None:
        super().check(sizes, optimiser)
        if len(sizes.input_grid) != len(sizes.output_grid) and prod(sizes.input_grid) > 1:
            raise WidthlabError(
                f"The FNO needs inputs and outputs of one dimension, but their grids are "
                f"{sizes.input_grid} and {sizes.output_grid}: take it out of `models`."
            )

    def parameters(self, width: int, sizes: Sizes) -> int:
        return self.depth * (2 * self._kept(sizes) + 1) * width**2

    def multiplications(self, width: int, sizes: Sizes, pairs: bool) -> int:
        grid, modes = prod(sizes.output_grid), self._kept(sizes)
        layer = width**2 * (grid + 4 * modes) + width * grid * (4 * min(modes, 64) + 20)
        return self.depth * layer + (width + 20) * sizes.points * sizes.output_channels

    def _kept(self, sizes: Sizes) -> int:
        *others, last = self.padded(sizes.output_grid)
        return min(self.modes, last // 2 + 1) * prod(min(2 * self.modes - 1, n) for n in others)
