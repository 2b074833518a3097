"""Which functions are related, so that a model that has seen one has in part seen the other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from widthlab.data.nearness import Links, Points, clusters, twins
from widthlab.data.sketches import Rows, Sketches, spectra

FEW_NUMBERS = 8
"""Inputs of fewer numbers than this, or flat ones, often agree by chance or by design."""
FEW_COPIES = 16
GAP, WIDE_GAP = 2, 8
"""How many times nearer than strangers related inputs are: as they stand, and by shape alone."""
PROBES = 24
REACH = 0.5
"""Near copies differ by less than this share of their own amplitude."""


@dataclass(frozen=True)
class Relations:
    count: int
    copies: Links
    """Equal inputs, and inputs that differ by noise or rounding."""
    steps: Links
    """One function's output holds the other's input."""
    variants: Links
    """Inputs that were scaled, shifted or mirrored, and crowds such as one run's snapshots."""

    @classmethod
    def among(cls, sketches: Sketches) -> Self:
        count, points = len(sketches.levels), prod(sketches.grid)
        varying = sketches.amplitudes > 0
        telling = np.where(varying, points, 1).sum(axis=1) >= FEW_NUMBERS
        rows, rich = np.flatnonzero(telling), sketches[telling]
        equal = _equal(sketches.input_hashes ^ np.where(telling, 0, sketches.output_hashes >> 1))
        if not len(rows):
            return cls(count, equal, equal[:0], equal[:0])

        # A few large clusters are kinds of input, of which each set should have its share.
        few = min(FEW_COPIES, count / 3)
        levels, variations = _standardised(rich)
        size = np.linalg.norm(variations if points > 1 else levels, axis=1)
        near, crowd = clusters(
            np.hstack([levels, variations]), REACH * size, max(few, count / 6), GAP
        )
        # A flat channel is a parameter: with another value, the same field is another function.
        parameters = np.where(varying[rows], 0, levels)
        # Shifting or mirroring a function does the same to its output.
        states = np.concatenate([rich.shapes, rich.output_shapes[:, -1:]], axis=1)
        variants = [near[crowd > FEW_COPIES]]
        for invariant in (rich.shapes, spectra(states, rich.grid)):
            features = invariant.reshape(len(rows), -1)
            reach = REACH * np.linalg.norm(features, axis=1)
            variants += clusters(
                np.hstack([features, parameters]), reach, max(few, count / 25), WIDE_GAP
            )[:1]
        found = cls(
            count,
            copies=np.vstack([equal, rows[near[crowd <= FEW_COPIES]]]),
            steps=_steps(sketches) if points >= FEW_NUMBERS else equal[:0],
            variants=rows[np.vstack(variants)],
        )
        # Likenesses that chain up most of the data are the rows and columns of a sweep.
        chained = np.bincount(found.groups()).max() > count / 2
        return replace(found, variants=equal[:0]) if chained else found

    def graph(self, *links: Links) -> csr_array:
        """Of the given links, or else of all."""
        ends = np.vstack(links or (self.copies, self.steps, self.variants))
        return coo_array((np.ones(len(ends)), tuple(ends.T)), (self.count,) * 2).tocsr()

    def groups(self, *links: Links) -> Int[np.ndarray, " function"]:
        """Each function's group. Groups are numbered in the order in which they first appear."""
        return connected_components(self.graph(*links), directed=False)[1]

    def along(self, member: int) -> Rows:
        """The group of `member`, from one of its ends to the other."""
        for _ in range(2):
            order = breadth_first_order(self.graph(), member, False, return_predecessors=False)
            member = order[-1]
        return order


def inputs_as_points(sketches: Sketches) -> Points:
    """Distances between these are those between the inputs, whatever the channels' units."""
    return np.hstack(_standardised(sketches))


def _standardised(sketches: Sketches) -> tuple[Points, Points]:
    """The inputs' levels, and their variations about them. Medians leave outliers no say."""
    levels = sketches.levels - np.median(sketches.levels, axis=0)
    variations = sketches.amplitudes[..., None] * sketches.shapes
    distances = np.hypot(levels, np.linalg.norm(variations - np.median(variations, axis=0), axis=2))
    scales = np.array([np.median(row[row > 0]) if row.any() else np.inf for row in distances.T])
    variations = (variations / scales[:, None]).reshape(len(levels), -1)
    return np.clip(levels / scales, -1e30, 1e30), np.clip(variations, -1e30, 1e30)


def _equal(hashes: Int[np.ndarray, " function"]) -> Links:
    _, first, number = np.unique(hashes, return_index=True, return_inverse=True)
    links = np.column_stack([np.arange(len(hashes)), first[number]])
    return links[links[:, 0] != links[:, 1]]


def _steps(sketches: Sketches) -> Links:
    """States are compared by shape, as the output may be in other units than the input."""
    takers, inputs = _varying(sketches.shapes)
    givers, outputs = _varying(np.hstack([sketches.output_shapes, *_advanced(sketches)]))
    # A window of several times holds a state once in each channel, and may have been copied.
    output, taken = twins(
        inputs, outputs, most=min(sketches.shapes.shape[1], 32) + 4, gap=WIDE_GAP
    ).T
    links = np.column_stack([givers[output], takers[taken]])
    # What a function passes on unchanged, such as its geometry, is no step.
    return links[~np.isin(output, output[links[:, 0] == links[:, 1]])]


def _advanced(sketches: Sketches) -> Iterator[Float[np.ndarray, "function 1 mode"]]:
    """The shapes of input + factor × output, where outputs prove to be increments or rates.

    They are if, for most of a few functions, one factor leads exactly to another's input.
    """
    probes = np.linspace(0, len(sketches.levels) - 1, PROBES).astype(int)
    inputs, outputs = sketches.shapes.shape[1], sketches.output_shapes.shape[1]
    for channel, state in product(range(inputs), range(outputs)) if outputs <= inputs <= 8 else ():
        u = sketches.amplitudes[:, channel, None] * sketches.shapes[:, channel]
        s = sketches.output_amplitudes[:, state, None] * sketches.output_shapes[:, state]
        factors = np.array([_factor(u - u[probe], s[probe]) for probe in probes])
        agreeing = np.isclose(factors, factors[:, None], rtol=1e-2, atol=0).sum(axis=1)
        if agreeing.max() > PROBES / 3:
            advanced = u + factors[agreeing.argmax()] * s
            yield advanced[:, None]


def _factor(steps: Points, direction: Float[np.ndarray, " mode"]) -> float:
    """The one of `steps` that lies along `direction`, as a multiple of it; NaN unless just one."""
    with np.errstate(all="ignore"):
        along = steps @ direction / (direction @ direction)
        aligned = along**2 * (direction @ direction) > (1 - 1e-6) * (steps**2).sum(axis=1)
    return along[aligned][0] if aligned.sum() == 1 else np.nan


def _varying(shapes: Float[np.ndarray, "function state mode"]) -> tuple[np.ndarray, Points]:
    function, state = np.nonzero(shapes.any(axis=2))
    return function, shapes[function, state] / np.linalg.norm(shapes, axis=2)[function, state, None]
