"""Functions reduced to a few numbers each, by which they can be compared quickly."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from hashlib import blake2b
from math import prod
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float, Int, Shaped

from widthlab.data.layout import grid_dims

MODES = 40
LARGEST = 1e100
"""Larger values count as infinite: sums of their squares could overflow."""
_BLOCK_VALUES = 2**21

Rows = Int[np.ndarray, " function"]


@dataclass(frozen=True)
class Sketches:
    """A state is one channel at one time: level + amplitude × shape.

    Shapes are kept as their lowest Fourier modes. Reversing or swapping axes only rotates those,
    so distances stay as they are.
    """

    input_hashes: Int[np.ndarray, " function"]
    output_hashes: Int[np.ndarray, " function"]
    levels: Float[np.ndarray, "function channel"]
    amplitudes: Float[np.ndarray, "function channel"]
    shapes: Float[np.ndarray, "function channel mode"]
    output_shapes: Float[np.ndarray, "function state mode"]
    """Empty unless an output could be another function's input."""
    output_amplitudes: Float[np.ndarray, "function state"]
    grid: tuple[int, ...]

    @classmethod
    def of(cls, read: Callable[[Rows], xr.Dataset], count: int) -> Self:
        """One pass over `count` functions, a block at a time."""
        first = read(np.arange(1))
        at_once = max(1, _BLOCK_VALUES // (first.u.size + first.s.size))
        blocks = np.split(np.arange(count), range(at_once, count, at_once))
        columns = zip(*(_sketched(read(rows)) for rows in blocks), strict=True)
        arrays = {f.name: np.concatenate(c) for f, c in zip(fields(cls), columns, strict=False)}
        return cls(**arrays, grid=_space(first.u))

    def __getitem__(self, chosen: Bool[np.ndarray, " function"]) -> Self:
        arrays = {name: array[chosen] for name, array in vars(self).items() if name != "grid"}
        return type(self)(**arrays, grid=self.grid)


def spectra(
    shapes: Float[np.ndarray, "*state mode"], grid: tuple[int, ...]
) -> Float[np.ndarray, "*state shell"]:
    """What is left of shapes when their position, direction and sign are forgotten."""
    shells = _squared_frequencies(grid)[_lowest(grid)]
    return np.sqrt(shapes**2 @ (shells[:, None] == np.unique(shells)))


def by_channel(functions: xr.DataArray) -> Float[np.ndarray, "function point channel"]:
    channels = functions.shape[-1] if str(functions.dims[-1]).endswith("_channel") else 1
    return functions.values.reshape(len(functions), prod(functions.shape[1:]) // channels, channels)


def _sketched(block: xr.Dataset) -> tuple[np.ndarray, ...]:
    levels, amplitudes, shapes = _states(block.u)
    on_one_grid = "location" not in block and _space(block.s) == _space(block.u)
    outputs = _states(block.s)[:0:-1] if on_one_grid else (shapes[:, :0], amplitudes[:, :0])
    return (
        hashes(block.u.values),
        hashes(block.s.values),
        levels,
        amplitudes,
        shapes,
        *outputs,
    )


def _states(functions: xr.DataArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    grid, values = _space(functions), by_channel(functions)
    values = values.swapaxes(1, 2).astype(float, order="C").reshape(len(values), -1, prod(grid))
    known = np.abs(values) <= LARGEST
    # Counting from a value that occurs leaves exact zeros where a state is flat.
    start = np.take_along_axis(np.where(known, values, 0), known.argmax(-1)[..., None], -1)
    values = np.where(known, values - start, 0)
    mean = values.sum(-1, keepdims=True) / np.maximum(known.sum(-1, keepdims=True), 1)
    values = np.where(known, values - mean, 0)
    amplitudes = np.sqrt(np.mean(values**2, axis=-1, keepdims=True))
    values /= np.where(amplitudes > 0, amplitudes, 1)
    axes = range(2, 2 + len(grid))
    modes = np.fft.fftn(values.reshape(*values.shape[:2], *grid), axes=axes, norm="forward")
    modes = modes[:, :, _lowest(grid)]
    return (start + mean)[..., 0], amplitudes[..., 0], (modes.real - modes.imag).astype(np.float32)


def _space(functions: xr.DataArray) -> tuple[int, ...]:
    return tuple(functions.sizes[dim] for dim in grid_dims(functions) if dim != "t")


def _squared_frequencies(grid: tuple[int, ...]) -> Int[np.ndarray, "*grid"]:
    return np.sum(
        np.meshgrid(*(np.minimum(k := np.arange(n), n - k) ** 2 for n in grid), indexing="ij"), 0
    )


def _lowest(grid: tuple[int, ...]) -> Bool[np.ndarray, "*grid"]:
    """Whole shells of modes, without the mean."""
    squares = _squared_frequencies(grid)
    beyond = np.partition(squares, MODES, axis=None)[MODES] if squares.size > MODES else np.inf
    return (squares > 0) & (squares < beyond)


def hashes(values: Shaped[np.ndarray, "function ..."]) -> Int[np.ndarray, " function"]:
    # Adding zero makes -0.0 and 0.0 one bit pattern.
    rows = (np.where(np.isnan(row), np.nan, row.astype(float) + 0) for row in values)
    digests = b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, np.int64)
