"""Functions moved from one grid to another."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import distance_transform_edt

from widthlab.data.domain import Axis
from widthlab.data.functions import Values

GridAxes = Sequence[Axis]


def same_grid(first: GridAxes, second: GridAxes) -> bool:
    """Up to the rounding of coordinates to float32."""
    return len(first) == len(second) and all(
        len(a) == len(b) and np.abs(a - b).max() <= 1e-3 * np.diff(a).min(initial=np.inf)
        for a, b in zip(first, second, strict=True)
    )


def interpolated(
    values: Values, sources: GridAxes, targets: GridAxes, period: float | None, degree: int = 3
) -> Values:
    """By splines along the last axes; degree 0 takes the nearest value. `period` is that of x."""
    for dim, (source, target) in enumerate(zip(sources, targets, strict=True), -len(sources)):
        if same_grid([source], [target]):
            continue
        periodic = period and dim == -len(sources)
        if periodic and period:
            # A last point that repeats the first gives way to it.
            source = np.append(source[source < source[0] + period * (1 - 1e-6)], source[0] + period)
            values = values.take([*range(len(source) - 1), 0], dim)
            target = source[0] + (target - source[0]) % period
        if degree:
            ends = "periodic" if periodic else None
            order = min(degree, len(source) - 1)
            spline = make_interp_spline(source, values, order, None, ends, dim, check_finite=False)
            values = spline(target)
        else:
            values = values.take(np.searchsorted((source[1:] + source[:-1]) / 2, target), dim)
    return values


def continued(values: Values, dimensions: int) -> Values:
    """NaN replaced so that a spline meets no jump: by point reflection in the nearest value."""
    values = values.copy()
    for at in np.argwhere(np.isnan(values).any(axis=tuple(range(-dimensions, 0)))):
        field = values[tuple(at)]
        nearest = distance_transform_edt(np.isnan(field), None, False, return_indices=True)
        beyond = np.ravel_multi_index(2 * nearest - np.indices(field.shape), field.shape, "clip")
        edge = field[tuple(nearest)]
        field[...] = edge + np.nan_to_num(edge - field.take(beyond))
    return values


def interpolated_inputs(
    inputs: Values,
    sources: GridAxes,
    targets: GridAxes,
    period: float | None,
    discrete: Sequence[bool],
) -> Values:
    """Gaps stay gaps, and a `discrete` channel, such as a material's number, keeps its values."""
    gaps = ~np.isfinite(inputs)
    closed = continued(np.where(gaps, np.nan, inputs), len(sources))
    channels = [
        interpolated(
            (inputs if steps else closed)[:, channel], sources, targets, period, 0 if steps else 3
        )
        for channel, steps in enumerate(discrete)
    ]
    return np.where(interpolated(gaps, sources, targets, period, 0), np.nan, np.stack(channels, 1))
