"""The shapes of a 16-bit layer, and the ways to cut each into a fused kernel's tiles."""

from typing import NamedTuple, Self

from widthlab.kernels.half_layer import Operands

_MOST_WAVES = 128  # a tile holds them all, in registers


class Tiling(NamedTuple):
    points: int
    channels: int
    inner: int
    warps: int
    stages: int


# The first two were mostly the fastest on an H100 at up to 64 channels.
_TILINGS = Tiling(128, 64, 64, 4, 3), Tiling(64, 64, 64, 4, 3), Tiling(128, 128, 64, 8, 3)


class Shape(NamedTuple):
    """All that decides the kernel's code. The number of lines only says how often it runs."""

    points: int
    inner: int
    channels: int
    waves: int
    activation: str
    backward: bool
    mixes: bool
    transforms: bool

    @classmethod
    def of(cls, operands: Operands) -> Self:
        h, weight, inverse, mixed, forward, activation, _, kept = operands
        flags = kept is not None, mixed is not None, forward is not None
        return cls(h.shape[1], len(weight), weight.shape[1], inverse.shape[1], activation, *flags)

    @property
    def label(self) -> str:
        """Tells apart the shapes of one network."""
        name = "backward" if self.backward else "forward"
        end = "" if self.mixes and self.transforms else " last"
        return f"{name}{end} {self.inner}x{self.channels}"

    def tilings(self) -> list[Tiling]:
        """Those worth a trial, with no tile larger than it need be."""
        if self.waves > _MOST_WAVES:
            return []
        sizes = self.points, self.channels, self.inner
        points, channels, inner = (max(16, 1 << (size - 1).bit_length()) for size in sizes)
        fitted = (
            tiling._replace(
                points=min(tiling.points, points),
                channels=min(tiling.channels, channels),
                inner=min(tiling.inner, inner),
                # With one inner tile Triton fetches all else ahead, which fills shared memory.
                stages=tiling.stages if inner > tiling.inner else 2,
            )
            for tiling in _TILINGS
            if tiling.channels <= max(channels, 64)
        )
        return list(dict.fromkeys(fitted))
