"""The antiderivative on [0, 1]: u ↦ s with s(x) = ∫₀ˣ u."""

from typing import Any, ClassVar

import numpy as np
import xarray as xr

from widthlab.config.base import Count
from widthlab.data.equations.random_field import LengthScale, squared_exponential
from widthlab.data.layout import Sizes
from widthlab.data.problem import Drawn, GridSize, with_splits


class Antiderivative(Drawn):
    training: ClassVar[dict[str, Any]] = {"points": 1, "batch_size": 2000}

    samples: Count = 2000
    grid: GridSize = 100
    length_scale: LengthScale = 0.2

    def sizes(self) -> Sizes:
        return Sizes(*self.counts, (self.grid,), (self.grid,))

    def build(self) -> xr.Dataset:
        x = np.linspace(0, 1, self.grid)
        field = squared_exponential(self, self.length_scale)
        dataset = xr.Dataset(
            {"u": (("sample", "x"), field.values(x)), "s": (("sample", "x"), field.integrals(x))},
            coords={"x": x},
            attrs={"source": "generated", "length_scale": self.length_scale},
        )
        return with_splits(dataset, self.counts)
