"""An array in a file, whatever the format: its shape is known, its values are read on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
from jaxtyping import Shaped

Slices = tuple[slice, ...]
BLOCK_VALUES = 2**23
"""How many values to hold at once while passing over an array."""
MOST_BYTES_WHOLE = 2**33
"""The limit for an array that its format cannot give in parts."""


@dataclass(frozen=True)
class Stored:
    """Indexing with integers and forward slices reads just those values."""

    shape: tuple[int, ...]
    read: Callable[[Slices], Shaped[np.ndarray, "..."]]
    dims: tuple[str, ...] = ()
    """The axes' names, where the format has them."""
    attrs: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    coordinates: Mapping[str, "Stored"] = field(default_factory=dict)
    """As in NetCDF, the vectors that have the name of one of `dims`."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of the entries along some of `dims`."""

    def __str__(self) -> str:
        return f"{self.name} {self.shape}"

    def __getitem__(self, key: Any) -> Shaped[np.ndarray, "..."]:
        part = self.select(key)
        return part.read((slice(None),) * part.ndim)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_complex(self) -> bool:
        # A MATLAB 5 listing does not tell, so one value is read.
        return np.iscomplexobj(self[(slice(1),) * self.ndim])

    def labels_along(self, axis: int) -> Sequence[str]:
        return self.labels.get(self.dims[axis], ()) if self.dims else ()

    def select(self, key: Any) -> "Stored":
        """A part of the array, still unread."""
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = keys.index(...) if ... in keys else len(keys)
        before, after = keys[:gap], keys[gap + 1 :]
        keys = before + [slice(None)] * (self.ndim - len(before) - len(after)) + after
        picks = [range(size)[key] for size, key in zip(self.shape, keys, strict=True)]
        kept = [axis for axis, pick in enumerate(picks) if isinstance(pick, range)]

        def read(index: Slices) -> Shaped[np.ndarray, "..."]:
            spans = {axis: picks[axis][part] for axis, part in zip(kept, index, strict=True)}
            whole = [spans[a] if a in spans else range(p, p + 1) for a, p in enumerate(picks)]
            shape = [len(span) for span in spans.values()]
            if 0 in shape:
                return np.empty(shape)
            return self.read(tuple(slice(s[0], s[-1] + 1, s.step) for s in whole)).reshape(shape)

        named = [
            (dim, key) for dim, key in zip(self.dims, keys, strict=False) if isinstance(key, slice)
        ]
        return replace(
            self,
            shape=tuple(len(picks[axis]) for axis in kept),
            read=read,
            dims=tuple(dim for dim, _ in named),
            coordinates={
                dim: self.coordinates[dim].select(key)
                for dim, key in named
                if dim in self.coordinates
            },
            labels={dim: self.labels[dim][key] for dim, key in named if dim in self.labels},
        )

    def squeezed(self, like: "Stored | None" = None) -> "Stored":
        """Without axes of length one, but for those that are longer in `like`."""
        others = like.shape if like and like.ndim == self.ndim else self.shape
        pairs = zip(self.shape, others, strict=True)
        return self.select(tuple(0 if pair == (1, 1) else slice(None) for pair in pairs))

    def transposed(self, order: Sequence[int] | None = None) -> "Stored":
        """With the axes in `order`, or else reversed."""
        axes = list(order or reversed(range(self.ndim)))
        back = np.argsort(axes)
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in axes),
            read=lambda index: self.read(tuple(index[axis] for axis in back)).transpose(axes),
            dims=tuple(self.dims[axis] for axis in axes if self.dims),
        )

    def ordered_like(self, other: "Stored") -> "Stored":
        """With its axes in the order of `other`, if they have the same names."""
        named = len(set(self.dims)) == self.ndim and sorted(self.dims) == sorted(other.dims)
        return self.transposed([self.dims.index(dim) for dim in other.dims]) if named else self


def stacked(arrays: Mapping[str, Stored], dim: str, name: str) -> Stored:
    """Labelled arrays of one shape as one array, with "sample" first or "channel" last."""
    parts = list(arrays.values())
    first = parts[0]
    whole = Stored(
        (len(parts), *first.shape),
        lambda index: np.stack([part.read(index[1:]) for part in parts[index[0]]]),
        dims=(dim, *(first.dims or ("",) * first.ndim)),
        attrs=first.attrs if all(part.attrs == first.attrs for part in parts) else {},
        name=name,
        coordinates=first.coordinates,
        labels={**first.labels, dim: list(arrays)},
    )
    return whole if dim == "sample" else whole.transposed([*range(1, whole.ndim), 0])


def gathered(content: Any, name: str = "") -> dict[str, Stored]:
    """The numeric arrays in nested mappings and lists, under names such as `X/0`."""
    if isinstance(content, np.ndarray) and content.dtype.kind == "O":
        content = content.tolist()
    if isinstance(content, list | tuple):
        numbers = content and all(isinstance(item, Number) for item in content)
        content = np.array(content) if numbers else dict(enumerate(content))
    if isinstance(content, Mapping):
        parts = (gathered(item, f"{name}/{key}".lstrip("/")) for key, item in content.items())
        return {path: array for part in parts for path, array in part.items()}
    if isinstance(content, np.ndarray | Number):
        content = _in_memory(np.atleast_1d(np.asarray(content)))
    return {name or "array": content} if isinstance(content, Stored) else {}


def _in_memory(values: Shaped[np.ndarray, "..."]) -> Stored | None:
    if values.dtype.kind in "Mm" and values.size:
        seconds = (values - values.flat[0]) if values.dtype.kind == "M" else values
        seconds = seconds.astype("m8[us]") / np.timedelta64(1, "s")
        return Stored(values.shape, seconds.__getitem__, attrs={"units": "s"})
    return Stored(values.shape, values.__getitem__) if is_numeric(values.dtype) else None


def is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biufc"


def require_room(size: int) -> None:
    if size > MOST_BYTES_WHOLE:
        raise ValueError(
            f"it would be loaded whole, which takes {size / 2**30:.1f} GiB, and the limit is "
            f"{MOST_BYTES_WHOLE // 2**30}. Save it as HDF5 or uncompressed NumPy, which are "
            "read in parts"
        )
