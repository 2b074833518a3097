"""The DeepONet's settings, abilities and cost."""

from math import prod
from typing import Annotated

from pydantic import Field

from widthlab.config.base import Natural
from widthlab.data.layout import Sizes
from widthlab.models.model import Depth, Layered, Width


class Don(Layered):
    network = "widthlab.models.don.network:DeepONet"
    title = "DON"
    scattered = True
    draws_pairs = True

    depth: Depth = 3
    basis: Width | None = None
    frequencies: Annotated[Natural, Field(le=256)] = 0

    def parameters(self, width: int, sizes: Sizes) -> int:
        inputs = prod(sizes.input_grid) * sizes.input_channels
        return width * (inputs + 2 * (self.depth - 1) * width + 2 * (self.basis or width))
