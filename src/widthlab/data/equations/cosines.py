"""The antiderivative of u(x) = Σ a_k cos πkx over k = 0 to 3, with a_k ~ N(0, 1/(k+1)²).

Eight sensors determine such a function, so the theory study loses nothing by subsampling it.
"""

import numpy as np
import xarray as xr

from widthlab.data.equations.random_field import Series
from widthlab.data.layout import Sizes
from widthlab.data.problem import Drawn, GridSize, with_splits

_TERMS = 4


class Cosines(Drawn):
    grid: GridSize = 64

    def sizes(self) -> Sizes:
        return Sizes(*self.counts, (self.grid,), (self.grid,))

    def build(self) -> xr.Dataset:
        x, k = np.arange(1, self.grid + 1) / self.grid, np.arange(_TERMS)
        field = Series(np.pi * k, self.normals(_TERMS) * np.outer(1 / (k + 1), [1, 0]))
        dataset = xr.Dataset(
            {"u": (("sample", "x"), field.values(x)), "s": (("sample", "x"), field.integrals(x))},
            coords={"x": x},
            attrs={"source": "generated"},
        )
        return with_splits(dataset, self.counts)
