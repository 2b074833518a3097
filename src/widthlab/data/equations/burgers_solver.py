"""Burgers' equation s_t + s s_x = ν s_xx on a periodic interval.

Fourier collocation with the two-thirds rule in space; in time, the fourth-order exponential
Runge-Kutta scheme of Cox and Matthews.
"""

from math import ceil

import numpy as np
from jaxtyping import Complex, Float

States = Float[np.ndarray, "sample x"]
Spectra = Complex[np.ndarray, "sample mode"]
_CHUNK = 64  # functions solved together: their stages stay in the processor's cache


def solve(initial: States, viscosity: float, length: float, time: float, steps: int) -> States:
    """Advance to `time`, on the even grid of `initial`."""
    size = initial.shape[1]
    wavenumbers = 2 * np.pi / length * np.arange(size // 3)
    dt = time / steps
    decay = -viscosity * wavenumbers**2 * dt
    half_decay, full_decay = np.exp(decay / 2), np.exp(decay)
    # The weights cancel badly near 0; a mean over a circle around each value does not.
    z = decay[:, None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    half, first, middle, last = (
        -0.5j * wavenumbers * dt * weight.mean(axis=1).real
        for weight in (
            (np.exp(z / 2) - 1) / z,
            (-4 - z + np.exp(z) * (4 - 3 * z + z**2)) / z**3,
            2 * (2 + z + np.exp(z) * (z - 2)) / z**3,
            (-4 - 3 * z - z**2 + np.exp(z) * (4 - z)) / z**3,
        )
    )

    def square(spectra: Spectra) -> Spectra:
        return np.fft.rfft(np.fft.irfft(spectra, size) ** 2)[:, : len(wavenumbers)]

    def advance(rows: States) -> States:
        state = np.fft.rfft(rows)[:, : len(wavenumbers)]
        for _ in range(steps):
            decayed, at_start = half_decay * state, square(state)
            guess = decayed + half * at_start
            at_guess = square(guess)
            at_middle = square(decayed + half * at_guess)
            at_end = square(half_decay * guess + half * (2 * at_middle - at_start))
            state = (
                full_decay * state
                + first * at_start
                + middle * (at_guess + at_middle)
                + last * at_end
            )
        return np.fft.irfft(state, size)

    return np.concatenate(
        [advance(initial[i : i + _CHUNK]) for i in range(0, len(initial), _CHUNK)]
    )


def resolution(viscosity: float) -> tuple[int, int]:
    """The grid size and the steps that resolve states of order 1 on (0, 2π) up to t = 1."""
    sharpness = ceil(0.1 / viscosity)
    return 384 * sharpness, 100 * sharpness


def resample(functions: States, size: int) -> States:
    """The trigonometric interpolant without its Nyquist mode, on an even grid of `size` points."""
    modes = (functions.shape[1] + 1) // 2
    # Going through a multiple of `size` gives point values on coarse grids, not a low pass.
    stride = ceil(2 * modes / size)
    spectra = np.fft.rfft(functions, norm="forward")[:, :modes]
    return np.fft.irfft(spectra, size * stride, norm="forward")[:, ::stride]


def final_states(initial: States, viscosity: float, size: int) -> States:
    """The states at t = 1 on (0, 2π), at `size` points."""
    points, steps = resolution(viscosity)
    smooth = np.fft.irfft(np.fft.rfft(initial, norm="forward"), points, norm="forward")
    return resample(solve(smooth, viscosity, 2 * np.pi, 1.0, steps), size)
