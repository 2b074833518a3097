"""What every problem provides, and what the generated ones share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
import xarray as xr
from jaxtyping import Float
from pydantic import Field

from widthlab.config.base import Count, Natural, Settings
from widthlab.data.layout import Sizes

GridSize = Annotated[Count, Field(ge=4, le=16_384)]


class Problem(Settings):
    """A problem's own keys, and the way from them to a data set."""

    training: ClassVar[dict[str, Any]] = {}
    """Its default training keys, as they would stand in a config."""

    @abstractmethod
    def sizes(self) -> Sizes:
        """Return the sizes quickly, or raise what `build` would raise about the settings."""

    @abstractmethod
    def build(self) -> xr.Dataset:
        """Return the data in the layout of `widthlab.data.layout`."""


class Drawn(Problem):
    """A problem whose functions are drawn at random, each split from a stream of its own."""

    samples: Count = 1000
    validation_samples: Natural = 200
    test_samples: Count = 200
    data_seed: Natural = 0

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.samples, self.validation_samples, self.test_samples

    def draw(self, sampler: Callable[[np.random.Generator, int], Any]) -> list[Any]:
        """Call `sampler(rng, count)` for each split that is not empty."""
        return [
            sampler(np.random.default_rng([self.data_seed, stream]), count)
            for stream, count in enumerate(self.counts)
            if count
        ]

    def normals(self, terms: int) -> Float[np.ndarray, "sample term 2"]:
        """Standard normal cosine and sine coefficients for all functions."""
        return np.concatenate(self.draw(lambda rng, n: rng.standard_normal((n, terms, 2))))


def with_splits(
    dataset: xr.Dataset, counts: tuple[int, int, int], independent: bool = True
) -> xr.Dataset:
    """Mark consecutive rows as training, validation and test functions."""
    if independent:  # which spares the data check its search for leaks
        dataset = dataset.assign_attrs(unrelated="validation test")
    split = np.repeat(np.arange(3), counts)
    return dataset.assign(
        u=dataset.u.astype(np.float32, copy=False),
        s=dataset.s.astype(np.float32, copy=False),
        is_validation=("sample", split == 1),
        is_test=("sample", split == 2),
    )
