"""Outputs that a solver never wrote: they are still the constant that the array began as."""

import numpy as np
import xarray as xr

from widthlab.data.findings import Chosen
from widthlab.data.groups import inputs_as_points
from widthlab.data.nearness import neighbours
from widthlab.data.sketches import Sketches, by_channel


def crashed(dataset: xr.Dataset, among: Chosen) -> Chosen:
    """The functions whose output, or its last state, is blank for no reason that the input gives.

    Blank is one value at all points, which is zero in the solver's own units.
    """
    rows, found = np.flatnonzero(among), np.zeros(len(among), bool)
    last = by_channel(dataset.s.isel(t=-1, missing_dims="ignore"))
    low, high = np.fmin.reduce(last, axis=1)[rows], np.fmax.reduce(last, axis=1)[rows]
    flat = (low == high).all(axis=1)
    if not 0 < flat.mean() <= 2 / 3:  # what most outputs do is the operator's doing
        return found
    values, repeats = np.unique(low[flat], axis=0, return_counts=True)
    if repeats.max() <= flat.sum() / 2:  # each function settles at a level of its own
        return found
    value = values[repeats.argmax()]

    sketches = Sketches.of(lambda some: dataset.isel(sample=rows[some]), len(rows))
    level = sketches.amplitudes == 0
    # A field that is zero, such as the forcing, may well give zero.
    trivial = (level & (level[~flat].mean(axis=0) < 0.5)).any(axis=1)
    blank = flat & (low == value).all(axis=1) & ~trivial
    if not blank.any():
        return found

    # Below a threshold an output is truly zero. It then fades towards the threshold, so the
    # neighbours of blank outputs are among the smallest, where a crash's are like any other's.
    points = inputs_as_points(sketches)
    sizes = np.nan_to_num(np.fmax(np.abs(high - value), np.abs(low - value))[~flat])
    ranks = np.sum([np.searchsorted(np.sort(size), size) for size in sizes.T], axis=0)
    of_blank = ranks[neighbours(points[~flat], points[blank], 3).numbers].mean(axis=1)
    of_others = ranks[neighbours(points[~flat], points[~flat], 4).numbers[:, -3:]].mean(axis=1)
    standard_error = of_others.std() * np.hypot(len(of_blank) ** -0.5, len(of_others) ** -0.5)
    # Less proof is needed where other outputs are blank in parts that move.
    in_part = (last[rows[~flat]] == value).mean(axis=0)
    proof = 1 if np.mean(in_part % 1) > 0.1 else 3
    fades = of_blank.mean() < of_others.mean() - proof * standard_error
    smallest = of_blank.mean() <= 2 * sizes.shape[1]  # as where a sweep passes through zero
    found[rows[blank]] = not (fades or smallest)
    return found
