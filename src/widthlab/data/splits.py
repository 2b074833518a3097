"""Which functions train, which validate and which test."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import xarray as xr
from jaxtyping import Int

from widthlab.config.base import AnyCase, Count, Natural, Settings
from widthlab.errors import WidthlabError

MOST_TEST = 1000
MOST_VALIDATION = 200

Rows = Int[np.ndarray, " function"]


class SplitSettings(Settings):
    """How many functions each set has, and where in the file they come from."""

    samples: Count | None = None
    validation_samples: Natural | None = None
    test_samples: Count | None = None
    split: Annotated[Literal["spread", "last"], AnyCase] = "spread"


@dataclass(frozen=True)
class Pool:
    """Stored functions that are not yet in any set."""

    count: int
    read: Callable[[Rows], xr.Dataset]
    """Gives one or more ascending rows in the standard layout, without the marks of the sets."""


def counts(settings: SplitSettings, stored: int, stored_apart: int | None) -> tuple[int, int, int]:
    """How many functions train, validate and test. A default shrinks to leave room for a key."""
    samples, validation, test = settings.samples, settings.validation_samples, settings.test_samples
    if stored_apart is None:
        room = stored - (samples or 1) - (validation or 0)
        test = test or max(1, min(round(stored / 5), MOST_TEST, room))
        rest = stored - test
    else:
        test = test or stored_apart
        if not 0 < test <= stored_apart:
            raise WidthlabError(
                f"test_samples is {test}, but the test set has {stored_apart} functions."
            )
        rest = stored
    if validation is None:
        validation = max(0, min(rest // 10, MOST_VALIDATION, rest - (samples or 1)))
    samples = samples or max(1, rest - validation)
    if samples + validation > rest:
        tested = f" and {test} test_samples" if stored_apart is None else ""
        raise WidthlabError(
            f"The data has {stored} functions: too few for {samples} samples, "
            f"{validation} validation_samples{tested}."
        )
    return samples, validation, test


def read_sets(settings: SplitSettings, stored: Pool, apart: Pool | None = None) -> xr.Dataset:
    """The training, validation and test functions, in that order. `apart` holds a test set."""
    samples, validation, test = counts(settings, stored.count, apart.count if apart else None)
    rest = stored.count if apart else stored.count - test
    chosen = [
        (stored, np.arange(samples)),
        (stored, np.arange(rest - validation, rest)),
        (apart, np.arange(test)) if apart else (stored, np.arange(rest, stored.count)),
    ]
    parts = [pool.read(rows) for pool, rows in chosen if len(rows)]
    if "location" in parts[0]:
        most = max(part.sizes["point"] for part in parts)
        parts = [part.pad(point=(0, most - part.sizes["point"]), keep_attrs=True) for part in parts]
    number = np.repeat(range(3), [len(rows) for _, rows in chosen])
    return xr.concat(parts, "sample", join="override").assign(
        is_validation=("sample", number == 1), is_test=("sample", number == 2)
    )
