"""Gaussian random fields as Fourier series, which can be evaluated and integrated exactly."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from jaxtyping import Float
from pydantic import Field

from widthlab.config.base import Positive
from widthlab.data.problem import Drawn

LengthScale = Annotated[Positive, Field(ge=0.005, le=100)]
_NEGLIGIBLE = 9.0  # exp(-9²/2) is below float64's resolution


@dataclass(frozen=True)
class Series:
    """The functions Σ_k a_k cos(ω_k x) + b_k sin(ω_k x)."""

    frequencies: Float[np.ndarray, " term"]
    coefficients: Float[np.ndarray, "sample term 2"]

    def values(self, x: Float[np.ndarray, " x"]) -> Float[np.ndarray, "sample x"]:
        phase = np.outer(self.frequencies, x)
        return self._combine(np.cos(phase), np.sin(phase))

    def integrals(self, x: Float[np.ndarray, " x"]) -> Float[np.ndarray, "sample x"]:
        """The integrals from 0 to x, in a form that also holds for ω = 0."""
        half = np.outer(self.frequencies, x) / 2
        chord = x * np.sinc(half / np.pi)
        return self._combine(chord * np.cos(half), chord * np.sin(half))

    def _combine(
        self, cosines: Float[np.ndarray, "term x"], sines: Float[np.ndarray, "term x"]
    ) -> Float[np.ndarray, "sample x"]:
        return self.coefficients[..., 0] @ cosines + self.coefficients[..., 1] @ sines


def squared_exponential(problem: Drawn, length_scale: float) -> Series:
    """Draw fields on [0, 1] with variance 1 and covariance exp(−d²/2ℓ²).

    The series is periodic, with a period so long that no two points of [0, 1] feel it.
    """
    spacing = 2 * np.pi / (1 + _NEGLIGIBLE * length_scale)
    frequencies = np.arange(0, _NEGLIGIBLE / length_scale, spacing)
    variances = np.exp(-((frequencies * length_scale) ** 2) / 2)
    variances[0] /= 2  # every other frequency stands for ±ω
    deviations = np.sqrt(variances / variances.sum())
    return Series(frequencies, deviations[:, None] * problem.normals(len(frequencies)))
