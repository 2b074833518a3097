"""The arrays in a text table, by what its header and its first column say."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from widthlab.data.readers.delimited import COORDINATE, INDEX, is_number, read_table
from widthlab.data.readers.stored import Stored

FEWEST_POINTS = 5
"""Fewer numbers in a line are not taken for a function, or for its grid."""


def table(path: Path) -> dict[str, Stored]:
    """The numbers as one array, or as one for each run of columns such as u0, u1, ..."""
    read = read_table(path)
    header, labels, values = read.header, read.labels, read.values
    while _starts_with_index(values, header):
        labels = [f"{number:.0f}" for number in values[:, 0]]
        header, values = header[1:], values[:, 1:]
    array = Stored(values.shape, values.__getitem__, ("row", "column"), labels={"row": labels})
    return _named(array, header) if header else _unnamed(array)


def _starts_with_index(values: Float[np.ndarray, "row column"], header: list[str]) -> bool:
    first = values[:, 0]
    if values.shape[1] < 2 or (first != first.round()).any():
        return False
    if header and INDEX.fullmatch(header[0]):
        return True
    # A named parameter or a grid may count up too.
    if header and (COORDINATE.fullmatch(header[0]) or len(header) <= FEWEST_POINTS):
        return False
    return bool(len(first) > 2 and first.min() in (0, 1) and (np.diff(np.sort(first)) == 1).all())


def _named(array: Stored, header: list[str]) -> dict[str, Stored]:
    rows = {"sample": array.labels["row"]}
    if all(map(is_number, header)):
        points = np.array([float(cell.replace(",", ".")) for cell in header])
        if points[0] in (0, 1) and (np.diff(points) == 1).all():
            return _unnamed(array)
        grid = {"x": Stored(points.shape, points.__getitem__, name="the header")}
        return {"array": replace(array, dims=("sample", "x"), coordinates=grid, labels=rows)}
    stems = [re.sub(r"[\W_]*\d.*", "", name) for name in header]
    runs = Counter(stems)
    first_is_grid = COORDINATE.fullmatch(header[0]) or not header[0]
    if first_is_grid and len(header) > FEWEST_POINTS and runs[stems[0]] == 1:
        grid = {"x": replace(array.select(np.s_[:, 0]), name="the first column")}
        rest = array.select(np.s_[:, 1:])
        return {"array": replace(rest, dims=("x", "sample"), coordinates=grid, labels={})}
    if max(runs.values()) < FEWEST_POINTS:
        labels = {**rows, "channel": header}
        return {"array": replace(array, dims=("sample", "channel"), labels=labels)}
    parts = {}
    for stem in runs:
        columns = [column for column, other in enumerate(stems) if other == stem]
        numbers = [re.fullmatch(r"\D*(\d+)\W?", header[column]) for column in columns]
        if all(numbers):
            columns = [
                at for _, at in sorted(zip((int(n[1]) for n in numbers if n), columns, strict=True))
            ]
        values = array[...][:, columns]
        parts[stem] = replace(array, shape=values.shape, read=values.__getitem__)
    return parts if len(parts) > 1 else _unnamed(*parts.values())


def _unnamed(array: Stored) -> dict[str, Stored]:
    """A first row or column that looks like a grid is offered apart, so that the user chooses."""
    for line, part in (("row", array), ("column", array.transposed())):
        if min(part.shape) < FEWEST_POINTS:
            break
        values = part[...]
        steps, ends = np.diff(values), values[:, [0, -1]]
        one_way = np.abs(np.sign(steps).sum(axis=1)) == steps.shape[1]
        even = one_way & (np.ptp(steps, axis=1) < 0.05 * np.abs(steps[:, 0]))
        whole_ends = one_way & (ends == ends.round()).all(axis=1)
        if any(like[0] and not like[1:].any() for like in (one_way, even, whole_ends)):
            others = array.select(np.s_[1:] if line == "row" else np.s_[:, 1:])
            return {f"first_{line}": part.select(0), f"other_{line}s": others, "whole": array}
    return {"array": array}
