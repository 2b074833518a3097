"""Which functions train, which validate and which test."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import xarray as xr
from jaxtyping import Int

from widthlab.config.base import AnyCase, Count, Natural, Settings
from widthlab.data.findings import Findings, counted
from widthlab.data.sketches import Rows, Sketches
from widthlab.errors import WidthlabError

__all__ = ["Pool", "Rows", "SplitSettings", "counts", "read_sets"]

MOST_TEST = 1000
MOST_VALIDATION = 200
STRETCHES = 10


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
    """The training, validation and test functions, in that order. `apart` holds a test set.

    The attribute `unrelated` tells the data check which sets need no search for leaks.
    """
    samples, validation, test = counts(settings, stored.count, apart.count if apart else None)
    findings: Findings = []
    within = 0 if apart else test
    if settings.split == "last":
        rest = stored.count - within
        rows = [np.arange(samples), np.arange(rest - validation, rest), rest + np.arange(within)]
        unrelated, apart_rows = "", np.arange(test)
    else:
        group, whole = _groups(stored, findings)
        rows = _spread(settings, group, validation, within, findings)
        unrelated = ("validation" if apart else "validation test") if whole else ""
        apart_rows = np.sort(spread_order(apart.count)[:test]) if apart else rows[2]
    chosen = [
        (stored, rows[0]),
        (stored, rows[1]),
        (apart, apart_rows) if apart else (stored, rows[2]),
    ]
    parts = [pool.read(some) for pool, some in chosen if len(some)]
    if "location" in parts[0]:
        most = max(part.sizes["point"] for part in parts)
        parts = [part.pad(point=(0, most - part.sizes["point"]), keep_attrs=True) for part in parts]
    number = np.repeat(range(3), [len(some) for _, some in chosen])
    dataset = xr.concat(parts, "sample", join="override")
    if findings:
        dataset.attrs["checks"] = json.dumps(findings)
    if unrelated:
        dataset.attrs["unrelated"] = unrelated
    return dataset.assign(is_validation=("sample", number == 1), is_test=("sample", number == 2))


def spread_order(count: int) -> Rows:
    """The numbers below `count`, so ordered that any run of them covers the range evenly.

    It is van der Corput's sequence with Owen's scrambling, which has no period to match a sweep's.
    """
    numbers, rank = np.arange(count), np.zeros(count, int)
    levels = (count - 1).bit_length()
    for level in range(levels):
        half = numbers >> (levels - level - 1)
        flips = np.random.default_rng(level).integers(0, 2, 2**level)
        rank += ((half & 1) ^ flips[half >> 1]) << level
    return rank.argsort()


def _groups(stored: Pool, findings: Findings) -> tuple[Int[np.ndarray, " function"], bool]:
    """Each function's group, and whether all groups are whole."""
    # SciPy is slow to import, and a dry run never groups.
    from widthlab.data.groups import Relations

    relations = Relations.among(Sketches.of(stored.read, stored.count))
    group = relations.groups()
    sizes = np.bincount(group)
    if sizes.max() > 1:
        findings.append(
            f"{sizes[sizes > 1].sum():,} functions are copies or steps of others, in "
            f"{counted((sizes > 1).sum(), 'group')} of up to {sizes.max():,}. "
        )
    whole = sizes.max() <= 0.8 * stored.count
    if not whole:
        members = relations.along(int(np.argmax(group == sizes.argmax())))
        group[members] = len(sizes) + STRETCHES * np.arange(len(members)) // len(members)
        group = np.unique(group, return_inverse=True)[1]
        findings[0] += f"The largest is most of the data, so it was cut into {STRETCHES} stretches."
    elif findings:
        findings[0] += "Each group lies in one set."
    return group, bool(whole)


def _spread(
    settings: SplitSettings,
    group: Int[np.ndarray, " function"],
    validation: int,
    test: int,
    findings: Findings,
) -> list[Rows]:
    """Held-out groups come from one end of the order and training groups from the other."""
    members = np.split(group.argsort(kind="stable"), np.cumsum(np.bincount(group))[:-1])
    left = [members[number] for number in spread_order(len(members))]
    test_rows, left = _held_out(left, test, exactly=settings.test_samples is not None)
    validation_rows, left = _held_out(left, validation, settings.validation_samples is not None)
    training_rows = _first(left[::-1], settings.samples)
    rows = [training_rows, validation_rows, test_rows]
    for key, found in zip(("samples", "validation_samples", "test_samples"), rows, strict=True):
        if len(found) < (getattr(settings, key) or 0) and (test or key != "test_samples"):
            findings.append(f"Whole groups leave {counted(len(found), 'function')} for {key}.")
    return rows


def _held_out(groups: list[Rows], wanted: int, exactly: bool) -> tuple[Rows, list[Rows]]:
    """The first groups that fit into `wanted`, and the others, of which there is always one."""
    taken: list[Rows] = []
    left: list[Rows] = []
    room = wanted
    for members in groups:
        fits = len(members) <= room and len(taken) + 1 < len(groups)
        (taken if fits else left).append(members)
        room -= len(members) * fits
    if room > (0 if exactly else wanted / 2) and len(left) > 1:
        taken.append(left.pop(int(np.argmin(list(map(len, left))))))
    return _first(taken, wanted if exactly else None), left


def _first(groups: list[Rows], count: int | None) -> Rows:
    """The first `count` functions of the groups. The last group is thinned evenly."""
    spread = [rows if len(rows) == 1 else rows[spread_order(len(rows))] for rows in groups]
    return np.sort(np.concatenate([np.arange(0), *spread])[:count])
