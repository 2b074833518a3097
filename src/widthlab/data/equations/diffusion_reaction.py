"""Diffusion-reaction on (0, 1) × (0, 1]: u ↦ s with

s_t = D s_xx + k s² + u(x),    s = 0 at t = 0 and at both walls.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from math import ceil, sqrt
from typing import Annotated, Any, ClassVar

import numpy as np
import xarray as xr
from jaxtyping import Float
from pydantic import Field

from widthlab.config.base import Count, Positive, Real
from widthlab.data.equations.random_field import LengthScale, Series, squared_exponential
from widthlab.data.layout import Sizes
from widthlab.data.problem import Drawn, GridSize, with_splits
from widthlab.errors import WidthlabError

Interior = Float[np.ndarray, "sample interior"]
_CELLS_PER_FEATURE = 19  # cells across the wall layer √D or half the forcing's length scale
_STEPS = 100  # the fewest time steps
_CHUNK = 256  # functions solved together: their state stays in the processor's cache


def march(
    forcing: Callable[[float], Interior], diffusivity: float, reaction_rate: float, steps: int
) -> Iterator[Interior]:
    """Yield the interior values after each of `steps` even steps up to t = 1.

    Central differences and the implicit midpoint rule, with the reaction extrapolated to the
    midpoint: second order in space and time.
    """
    from scipy.linalg.lapack import dpttrf, dpttrs  # slow to import, and a dry run never solves

    state = previous = np.zeros_like(forcing(0.0))
    points, dt = state.shape[1], 1 / steps
    coupling = dt / 2 * diffusivity * (points + 1) ** 2
    *factors, _ = dpttrf(np.full(points, 1 + 2 * coupling), np.full(points - 1, -coupling))
    for step in range(steps):
        source = reaction_rate * (1.5 * state - 0.5 * previous) ** 2 + forcing((step + 0.5) * dt)
        midpoint, _ = dpttrs(*factors, (state + dt / 2 * source).T, overwrite_b=True)
        previous, state = state, 2 * midpoint.T - state
        yield state


class DiffusionReaction(Drawn):
    training: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-4,
        "batch_size": 4000,
        "don": {"points": 100},
    }

    samples: Count = 5000
    grid: GridSize = 100
    times: Annotated[Count, Field(le=10_000)] = 100
    length_scale: LengthScale = 0.2
    diffusivity: Annotated[Positive, Field(ge=1e-4, le=1)] = 0.01
    reaction_rate: Annotated[Real, Field(ge=-10, le=10)] = 0.01

    def sizes(self) -> Sizes:
        return Sizes(*self.counts, (self.grid,), (self.grid,), times=self.times)

    def build(self) -> xr.Dataset:
        x = np.linspace(0, 1, self.grid)
        field = squared_exponential(self, self.length_scale)
        s = np.zeros((sum(self.counts), self.times, self.grid), np.float32)
        for start in range(0, len(s), _CHUNK):
            rows = slice(start, start + _CHUNK)
            self._solve(Series(field.frequencies, field.coefficients[rows]), s[rows])
        if not np.isfinite(s).all():
            raise WidthlabError(
                f"With reaction_rate = {self.reaction_rate} the solution blows up before t = 1."
            )
        dataset = xr.Dataset(
            {"u": (("sample", "x"), field.values(x)), "s": (("sample", "t", "x"), s)},
            coords={"x": x, "t": np.arange(1, self.times + 1) / self.times},
            attrs={"source": "generated"}
            | self.model_dump(include={"length_scale", "diffusivity", "reaction_rate"}),
        )
        return with_splits(dataset, self.counts)

    def _solve(self, field: Series, out: Float[np.ndarray, "sample t x"]) -> None:
        """Solve on a refinement of the output grid that resolves the wall layers."""
        feature = min(sqrt(self.diffusivity), self.length_scale / 2)
        refine = ceil(_CELLS_PER_FEATURE / feature / (self.grid - 1))
        substeps = ceil(_STEPS * max(1, self.diffusivity * 10) / self.times)
        forcing = field.values(np.linspace(0, 1, refine * (self.grid - 1) + 1)[1:-1])
        states = march(
            lambda _: forcing, self.diffusivity, self.reaction_rate, substeps * self.times
        )
        with np.errstate(over="ignore", invalid="ignore"):
            for time, state in enumerate(islice(states, substeps - 1, None, substeps)):
                out[:, time, 1:-1] = state[:, refine - 1 :: refine]
