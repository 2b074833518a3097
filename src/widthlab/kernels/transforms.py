"""The truncated Fourier transform over a grid of any number of axes, and its adjoint.

With A the plain sum Σ_x h(x) e^(−ikx) and D the weights of an inverse real transform, a spectral
convolution is Aᵀ R D A and its adjoint is Aᵀ D Rᴴ A. So both directions come plain or weighted.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from widthlab.kernels.products import accumulate, product

Fields = Float[Tensor, "channel function point"]
Spectra = Float[Tensor, "2 mode channel function"]


@dataclass(frozen=True)
class Modes:
    """The wavenumbers with |k| < `below` on each axis of a grid. The first is the constant."""

    grid: tuple[int, ...]
    below: int

    @property
    def wavenumbers(self) -> list[Int[np.ndarray, " mode"]]:
        axes = [(np.arange(size) + size // 2) % size - size // 2 for size in self.grid[:-1]]
        axes.append(np.arange(self.grid[-1] // 2 + 1))  # a real field needs half of one axis
        return [axis[abs(axis) < self.below] for axis in axes]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.wavenumbers))

    @property
    def paired(self) -> Float[np.ndarray, " mode"]:
        """Along the last axis, 1 for a mode that also stands for its conjugate, and else 0."""
        return (2 * self.wavenumbers[-1] % self.grid[-1] != 0).astype(float)

    @property
    def weights(self) -> Float[np.ndarray, " mode"]:
        """D, along the last axis."""
        return (1 + self.paired) / prod(self.grid)

    def margins(self, unpadded: Sequence[int]) -> list[int]:
        """What torch's `pad` takes to bring fields on the grid `unpadded` to this one."""
        sizes = zip(self.grid[::-1], unpadded[::-1], strict=True)
        return [margin for padded, size in sizes for margin in (0, padded - size)]

    def waves(self) -> list[Float[np.ndarray, "2 mode point"]]:
        """The real and imaginary parts of e^(−ikx), for each axis."""
        axes = zip(self.wavenumbers, self.grid, strict=True)
        phases = (2 * np.pi / size * np.outer(k, np.arange(size)) for k, size in axes)
        return [np.stack([np.cos(phase), -np.sin(phase)]) for phase in phases]


class Transform(ABC):
    @abstractmethod
    def forward(self, fields: Fields, weighted: bool = False) -> Spectra:
        """A h, or D A h."""

    @abstractmethod
    def inverse(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        """Add Aᵀ c, or Aᵀ D c, to `into`."""


def suits_matrices(modes: Modes) -> bool:
    """Measured: a matrix wins for few modes, where an FFT throws most of its work away, and on
    small grids, where an FFT is mostly overhead."""
    kept = modes.shape[-1]
    return kept * max(modes.grid) < (2**22 if kept <= 48 else 2**16)


@cache  # never evicted: a CUDA graph reads its tensors
def transform(modes: Modes, device: torch.device, dtype: torch.dtype) -> Transform:
    method = MatrixTransform if suits_matrices(modes) else FastTransform
    return method(modes, torch.empty(0, device=device, dtype=dtype))


class MatrixTransform(Transform):
    """One product for each axis. Each takes the last axis away and puts its modes first."""

    def __init__(self, modes: Modes, like: Tensor) -> None:
        *others, last = modes.waves()
        *self.others, self.plain, self.weighted = (
            like.new_tensor(waves).flatten(0, 1)
            for waves in (*others, last, last * modes.weights[:, None])
        )

    def forward(self, fields: Fields, weighted: bool = False) -> Spectra:
        last = self.weighted if weighted else self.plain
        spectra = product(last, fields.reshape(-1, last.shape[1]).t())
        for waves in reversed(self.others):
            parts = product(waves, spectra.view(-1, waves.shape[1]).t())
            parts = parts.view(2, len(waves) // 2, 2, -1)
            spectra = parts.new_empty(2, *parts.shape[1::2])
            torch.sub(parts[0, :, 0], parts[1, :, 1], out=spectra[0])
            torch.add(parts[0, :, 1], parts[1, :, 0], out=spectra[1])
        return spectra.view(2, -1, *fields.shape[:2])

    def inverse(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        for waves in self.others:
            real, imaginary = spectra.view(2, len(waves) // 2, -1)
            parts = real.new_empty(2, len(real), 2, real.shape[1])
            parts[0, :, 0], parts[0, :, 1], parts[1, :, 0] = real, imaginary, imaginary
            torch.neg(real, out=parts[1, :, 1])
            spectra = product(parts.view(len(waves), -1).t(), waves)
        last = self.weighted if weighted else self.plain
        accumulate(into.view(-1, last.shape[1]), spectra.view(len(last), -1).t(), last)


class PointTransform(Transform):
    """The plain transform, over one axis, of fields wanted at one point of each function."""

    def __init__(self, whole: MatrixTransform, points: Int[Tensor, " function"]) -> None:
        self.points = points
        self.waves = whole.plain.index_select(1, points).view(2, -1, 1, len(points))

    def forward(self, fields: Fields, weighted: bool = False) -> Spectra:
        return self.waves * fields.squeeze(2)

    def inverse(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        into.add_((spectra * self.waves).sum((0, 1)).unsqueeze(2))


class FastTransform(Transform):
    def __init__(self, modes: Modes, like: Tensor) -> None:
        self.grid, self.shape = modes.grid, modes.shape
        self.kept = torch.tensor(kept_places(modes), device=like.device)
        self.weights, self.paired = like.new_tensor(modes.weights), like.new_tensor(modes.paired)

    def forward(self, fields: Fields, weighted: bool = False) -> Spectra:
        waves = lowest_modes(fields.unflatten(2, self.grid), self.kept, self.shape)
        waves = waves * self.weights if weighted else waves
        return torch.view_as_real(waves.flatten(2)).permute(3, 2, 0, 1).contiguous()

    def inverse(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        waves = torch.complex(*spectra).permute(1, 2, 0).unflatten(2, self.shape)
        waves = waves if weighted else waves / self.weights
        into.add_(from_modes(waves, self.kept, self.paired, self.grid).flatten(2))


def kept_places(modes: Modes) -> Int[np.ndarray, " mode"]:
    """Where the modes lie in a flattened spectrum whose last axis has been cut to them."""
    mesh = np.meshgrid(*modes.wavenumbers, indexing="ij")
    return np.ravel_multi_index(mesh, (*modes.grid[:-1], modes.shape[-1]), mode="wrap").ravel()


def lowest_modes(fields: Tensor, kept: Int[Tensor, " mode"], shape: tuple[int, ...]) -> Tensor:
    """The FFT of (a, b, *grid), cut to (a, b, *shape)."""
    waves = torch.fft.rfft(fields)[..., : shape[-1]]
    if len(shape) > 1:
        waves = torch.fft.fftn(waves, dim=list(range(2, waves.ndim - 1)))
    return waves.flatten(2).index_select(2, kept).unflatten(2, shape)


def from_modes(
    waves: Tensor, kept: Int[Tensor, " mode"], paired: Float[Tensor, " last"], grid: tuple[int, ...]
) -> Tensor:
    """The inverse FFT of (a, b, *shape), with zeros for all other modes."""
    if len(grid) > 1:
        whole = waves.new_zeros(*waves.shape[:2], prod(grid[:-1]) * len(paired))
        whole = whole.index_add(2, kept, waves.flatten(2)).unflatten(2, (*grid[:-1], -1))
        waves = torch.fft.ifftn(whole, dim=list(range(2, whole.ndim - 1)))
    # Modes that are their own conjugates must be real: cuFFT gives wrong values otherwise.
    return torch.fft.irfft(torch.complex(waves.real, waves.imag * paired), grid[-1])
