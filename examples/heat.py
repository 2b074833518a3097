"""An equation of your own: s_t = κ s_xx on the unit circle, from s(·, 0) to s(·, 1)."""

import numpy as np


def generate(rng, count, points=64, diffusivity=0.005):
    k = np.arange(1, 9)
    x = np.arange(points) / points
    waves = np.exp(2j * np.pi * np.outer(k, x))
    amplitudes = rng.standard_normal((count, len(k), 2)) @ [1, 1j] / k
    decay = np.exp(-diffusivity * (2 * np.pi * k) ** 2)
    return {
        "input": (amplitudes @ waves).real,
        "output": (amplitudes * decay @ waves).real,
        "input_grid": x,
        "output_grid": x,
    }
