"""How a user's own array of functions is laid out, and the way to and from `layout.py`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from widthlab.errors import WidthlabError

SPACE = ("x", "y", "z")
ORDER = ("sample", "t", *SPACE, "channel")
ATTRIBUTE = "stored_layouts"


@dataclass(frozen=True, eq=False)
class StoredLayout:
    """Converts functions at any resolution, unless their points are flattened or shuffled."""

    axes: tuple[str, ...]
    """The role of each stored axis, from ORDER; "" for one of length one. Plain numbers have no x.
    Arrays that are listed as channels count as one array, with the channels last."""
    coordinates: dict[str, Float[np.ndarray, " n"]]
    """All points along t, x, y and z, in stored order and before any stride. Empty for scattered
    outputs, whose points lie along x and keep their order."""
    table: Int[np.ndarray, "..."] | None = None
    """For a grid that is flattened onto the x axis, the position there of each of its points."""
    locations: Float[np.ndarray, "point axis"] | None = None
    """The nodes along x, where all functions share them and they form no grid."""
    is_complex: bool = False
    """Each stored channel is then two: its real part and its imaginary part."""

    @property
    def grid(self) -> dict[str, Float[np.ndarray, " n"]]:
        """The coordinates of what `to_standard` gives for the stored functions."""
        return {axis: np.sort(at) for axis, at in self.coordinates.items()}

    def is_single(self, values: ArrayLike) -> bool:
        """Whether `values` is one function: a stack without its sample axis."""
        return np.ndim(values) == len(self.axes) - 1

    def to_standard(self, values: ArrayLike) -> Shaped[np.ndarray, "sample ..."]:
        """One function or a stack, as the stack (sample[, t], x[, y[, z]][, channel])."""
        stack = np.asarray(values)
        if self.is_single(stack):
            stack = np.expand_dims(stack, self.axes.index("sample"))
        if stack.ndim != len(self.axes) or any(stack.shape[at] != 1 for at in self._ones):
            raise WidthlabError(
                f"The shape is {np.shape(values)}, but the functions were stored as "
                f"({', '.join(axis or '1' for axis in self.axes)}) in a stack."
            )
        if np.iscomplexobj(stack) and not self.is_complex:
            raise WidthlabError("The values are complex, but the training functions are real.")
        stack = stack.squeeze(self._ones).transpose(self._order)
        if self._is_numbers:
            stack = stack[:, None]
        if self.table is not None:
            self._require_points(stack.shape[self._x], self.table.size)
            stack = stack.take(self.table, self._x)
        for position, at in enumerate(self.coordinates.values(), 1):
            stack = self._reordered(stack, position, np.argsort(at))
        if self.is_complex:
            parts = np.stack([stack.real, stack.imag], axis=-1)
            stack = parts.reshape(*stack.shape[:-1], -1) if "channel" in self.axes else parts
        return stack

    def from_standard(
        self, stack: Shaped[np.ndarray, "sample ..."], single: bool = False
    ) -> Shaped[np.ndarray, "..."]:
        """The inverse of `to_standard`. With `single`, the stack's one function comes alone."""
        if self.is_complex:
            stack = stack[..., ::2] + 1j * stack[..., 1::2]
            stack = stack if "channel" in self.axes else stack[..., 0]
        for position, at in enumerate(self.coordinates.values(), 1):
            stack = self._reordered(stack, position, np.argsort(np.argsort(at)))
        if self.table is not None:
            end = self._x + self.table.ndim
            stack = stack.reshape(*stack.shape[: self._x], -1, *stack.shape[end:])
            self._require_points(stack.shape[self._x], self.table.size)
            stack = stack.take(np.argsort(self.table, axis=None), self._x)
        if self._is_numbers:
            stack = stack[:, 0]
        stack = np.expand_dims(stack.transpose(np.argsort(self._order)), self._ones)
        return stack.squeeze(self.axes.index("sample")) if single else stack

    @property
    def _ones(self) -> tuple[int, ...]:
        return tuple(position for position, axis in enumerate(self.axes) if not axis)

    @property
    def _order(self) -> list[int]:
        axes = [axis for axis in self.axes if axis]
        return [axes.index(axis) for axis in ORDER if axis in axes]

    @property
    def _is_numbers(self) -> bool:
        return "x" in self.coordinates and "x" not in self.axes

    @property
    def _x(self) -> int:
        return 1 + ("t" in self.axes)

    def _reordered(
        self, stack: Shaped[np.ndarray, "..."], position: int, order: Int[np.ndarray, " n"]
    ) -> Shaped[np.ndarray, "..."]:
        if (np.diff(order) > 0).all():
            return stack
        if (np.diff(order) < 0).all():
            return np.flip(stack, position)
        self._require_points(stack.shape[position], len(order))
        return stack.take(order, position)

    @staticmethod
    def _require_points(given: int, stored: int) -> None:
        if given != stored:
            raise WidthlabError(
                f"The functions were stored at a list of {stored} points, so {given} have no order."
            )


def to_attrs(inputs: StoredLayout, outputs: StoredLayout) -> dict[str, str]:
    both = {"input": vars(inputs), "output": vars(outputs)}
    return {ATTRIBUTE: json.dumps(both, default=np.ndarray.tolist)}


def from_attrs(attrs: Mapping[str, Any]) -> tuple[StoredLayout, StoredLayout] | None:
    """The input's and the output's layout of a data set or run. None means the standard layout."""
    if ATTRIBUTE not in attrs:
        return None
    both = json.loads(attrs[ATTRIBUTE])
    return _parsed(**both["input"]), _parsed(**both["output"])


def _parsed(
    axes: list[str], coordinates: dict[str, Any], is_complex: bool, **arrays: Any
) -> StoredLayout:
    return StoredLayout(
        tuple(axes),
        {axis: np.array(at, float) for axis, at in coordinates.items()},
        is_complex=is_complex,
        **{name: np.array(values) for name, values in arrays.items() if values is not None},
    )
