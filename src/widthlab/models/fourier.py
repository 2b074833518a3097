"""The truncated Fourier transform over a grid of one or two dimensions, and its adjoint.

With A the plain sum Σ_x h(x) e^(−ikx) and D the weights of an inverse real transform, a spectral
convolution is Aᵀ R D A and its adjoint is Aᵀ D Rᴴ A. So both directions come plain or weighted.
"""

from abc import ABC, abstractmethod
from math import prod

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from widthlab.kernels.products import accumulate, product

Fields = Float[Tensor, "channel function point"]
Spectra = Float[Tensor, "2 mode channel function"]
Wavenumbers = Int[np.ndarray, "mode axis"]


def lowest_modes(grid: tuple[int, ...], modes: int) -> Wavenumbers:
    """The wavenumbers with |k| < modes that the grid holds. The first is the constant."""
    axes = [(np.arange(size) + size // 2) % size - size // 2 for size in grid[:-1]]
    axes.append(np.arange(grid[-1] // 2 + 1))  # a real field needs half of one axis
    mesh = np.meshgrid(*(axis[abs(axis) < modes] for axis in axes), indexing="ij")
    return np.stack(mesh, axis=-1).reshape(-1, len(grid))


def transform(grid: tuple[int, ...], wavenumbers: Wavenumbers) -> "Transform":
    """The faster of the two transforms for this grid."""
    # Measured: a matrix wins for few modes, where an FFT throws most of its work away, and on
    # small grids, where an FFT is mostly overhead.
    small = len(wavenumbers) * prod(grid) < (2**22 if len(wavenumbers) <= 48 else 2**16)
    return (MatrixTransform if small else FastTransform)(grid, wavenumbers)


class Transform(nn.Module, ABC):
    @abstractmethod
    def analyse(self, fields: Fields, weighted: bool = False) -> Spectra:
        """A h, or D A h."""

    @abstractmethod
    def synthesise(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        """Add Aᵀ c, or Aᵀ D c, to `into`."""


class MatrixTransform(Transform):
    plain: Float[Tensor, "2*mode point"]
    weighted: Float[Tensor, "2*mode point"]

    def __init__(self, grid: tuple[int, ...], wavenumbers: Wavenumbers) -> None:
        super().__init__()
        positions = np.indices(grid).reshape(len(grid), -1) / np.array(grid)[:, None]
        phase = 2 * np.pi * wavenumbers @ positions
        plain = np.stack([np.cos(phase), -np.sin(phase)])
        weighted = plain * _weights(grid, wavenumbers)[:, None]
        for name, matrix in (("plain", plain), ("weighted", weighted)):
            self.register_buffer(name, torch.tensor(matrix).flatten(0, 1), persistent=False)

    def analyse(self, fields: Fields, weighted: bool = False) -> Spectra:
        matrix = self.weighted if weighted else self.plain
        return product(matrix, fields.flatten(0, 1).t()).view(2, -1, *fields.shape[:2])

    def synthesise(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        matrix = self.weighted if weighted else self.plain
        accumulate(into.flatten(0, 1), spectra.view(len(matrix), -1).t(), matrix)


class PointTransform(Transform):
    """The plain transform of fields that are wanted at one point of each function."""

    def __init__(self, whole: MatrixTransform, points: Int[Tensor, " function"]) -> None:
        super().__init__()
        self.points = points
        self.waves = whole.plain.index_select(1, points).view(2, -1, 1, len(points))

    def analyse(self, fields: Fields, weighted: bool = False) -> Spectra:
        return self.waves * fields.squeeze(2)

    def synthesise(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        into.add_((spectra * self.waves).sum((0, 1)).unsqueeze(2))


class FastTransform(Transform):
    places: Int[Tensor, " mode"]
    weights: Float[Tensor, "mode 1 1"]

    def __init__(self, grid: tuple[int, ...], wavenumbers: Wavenumbers) -> None:
        super().__init__()
        self.grid = grid
        self.kept = (*grid[:-1], min(int(wavenumbers[:, -1].max()), grid[-1] // 2) + 1)
        places = np.ravel_multi_index(tuple(wavenumbers.T), self.kept, mode="wrap")
        weights = _weights(grid, wavenumbers)[:, None, None]
        self.register_buffer("places", torch.tensor(places), persistent=False)
        self.register_buffer("weights", torch.tensor(weights), persistent=False)

    def analyse(self, fields: Fields, weighted: bool = False) -> Spectra:
        waves = torch.fft.rfft(fields.unflatten(2, self.grid))[..., : self.kept[-1]]
        if len(self.grid) == 2:
            waves = torch.fft.fft(waves, dim=2)
        spectra = torch.view_as_real(waves).flatten(2, -2).permute(3, 2, 0, 1).contiguous()
        spectra = spectra.index_select(1, self.places)
        return spectra * self.weights if weighted else spectra

    def synthesise(self, spectra: Spectra, into: Fields, weighted: bool = False) -> None:
        if weighted:
            spectra = spectra * self.weights
        parts = spectra.new_zeros(2, prod(self.kept), *into.shape[:2])
        parts = parts.index_add_(1, self.places, spectra).permute(2, 3, 1, 0).contiguous()
        waves = torch.view_as_complex(parts).unflatten(2, self.kept)
        if len(self.grid) == 2:
            waves = torch.fft.ifft(waves, dim=2, norm="forward")
        # irfft counts each mode twice, but for the first and an even grid's last. Those two must
        # be real: cuFFT gives wrong values otherwise.
        modes = torch.arange(self.kept[-1], device=waves.device)
        paired = (2 * modes % self.grid[-1] != 0).to(into.dtype)
        waves = torch.complex(waves.real / (1 + paired), waves.imag * paired / 2)
        into.add_(torch.fft.irfft(waves, self.grid[-1], norm="forward").flatten(2))


def _weights(grid: tuple[int, ...], wavenumbers: Wavenumbers) -> Float[np.ndarray, " mode"]:
    """D. It is zero for modes learnt on a finer grid than this one."""
    held = ((-2 * wavenumbers <= grid) & (2 * wavenumbers < grid))[:, :-1].all(axis=1)
    last = 2 * wavenumbers[:, -1]
    paired = (last > 0) & (last < grid[-1])
    return held * (last <= grid[-1]) * (1 + paired) / prod(grid)
