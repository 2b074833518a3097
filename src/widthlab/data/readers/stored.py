"""An array in a file, whatever the format: its shape is known, its values are read on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Shaped

Slices = tuple[slice, ...]
BLOCK_VALUES = 2**23
"""How many values to hold at once while passing over an array."""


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

    def __str__(self) -> str:
        return f"{self.name} {self.shape}"

    def __getitem__(self, key: Any) -> Shaped[np.ndarray, "..."]:
        part = self.select(key)
        return part.read((slice(None),) * part.ndim)

    @property
    def ndim(self) -> int:
        return len(self.shape)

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
        )

    def squeezed(self, like: "Stored | None" = None) -> "Stored":
        """Without axes of length one, but for those that are longer in `like`."""
        others = like.shape if like and like.ndim == self.ndim else self.shape
        pairs = zip(self.shape, others, strict=True)
        return self.select(tuple(0 if pair == (1, 1) else slice(None) for pair in pairs))

    def transposed(self) -> "Stored":
        return replace(
            self,
            shape=self.shape[::-1],
            read=lambda index: self.read(index[::-1]).T,
            dims=self.dims[::-1],
        )


def stacked(arrays: Sequence[Stored]) -> Stored:
    """Arrays of one shape as the channels of one array."""
    first = arrays[0]
    return Stored(
        (*first.shape, len(arrays)),
        lambda index: np.stack([array.read(index[:-1]) for array in arrays[index[-1]]], axis=-1),
        dims=(*(first.dims or ("",) * first.ndim), "channel"),
        attrs=first.attrs if all(array.attrs == first.attrs for array in arrays) else {},
        name=" + ".join(array.name for array in arrays),
        coordinates=first.coordinates,
    )


def gathered(content: Any, name: str = "") -> dict[str, Stored]:
    """The numeric arrays in nested mappings and lists, under names such as `X/0`."""
    if isinstance(content, np.ndarray) and content.dtype.kind == "O":
        content = content.tolist()
    if isinstance(content, list | tuple):
        numbers = content and all(isinstance(item, int | float) for item in content)
        content = np.array(content) if numbers else dict(enumerate(content))
    if isinstance(content, Mapping):
        parts = (gathered(item, f"{name}/{key}".lstrip("/")) for key, item in content.items())
        return {path: array for part in parts for path, array in part.items()}
    if isinstance(content, np.ndarray) and is_numeric(content.dtype):
        content = Stored(content.shape, content.__getitem__)
    return {name or "array": content} if isinstance(content, Stored) else {}


def is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
