"""The time that grouping takes as the number of functions grows, on one core."""

import time

import numpy as np
import pandas as pd
import xarray as xr

from widthlab.data.groups import Relations
from widthlab.data.sketches import Sketches

POINTS = 64
X = np.linspace(0, 1, POINTS)


def sines(rng, count):
    k = np.arange(1, 17)
    return (rng.standard_normal((count, 16)) / k) @ np.sin(np.pi * k[:, None] * X)


def steps(rng, count):
    states = [sines(rng, count // 50)]
    for _ in range(50):
        states.append(0.1 * states[-1] + 0.9 * np.roll(states[-1], 1, axis=1))
    return np.concatenate(states[:-1]), np.concatenate(states[1:])


def integrated(u):
    return u, np.cumsum(u, axis=1) / POINTS


# Each has its functions, and how many of them make one true group.
CASES = {
    "smooth": (lambda rng, n: integrated(sines(rng, n)), 1),
    "white noise": (lambda rng, n: integrated(rng.standard_normal((n, POINTS))), 1),
    "dense sweep": (lambda rng, n: integrated(np.exp(-100 * (X - rng.random((n, 1))) ** 2)), 1),
    "5 noisy copies": (
        lambda rng, n: integrated(
            sines(rng, n // 5).repeat(5, 0) + rng.normal(0, 0.01, (n, POINTS))
        ),
        5,
    ),
    "50 steps each": (steps, 50),
}


def measure(name, count):
    make, size = CASES[name]
    u, s = make(np.random.default_rng(0), count)
    data = xr.Dataset({"u": (("sample", "x"), u), "s": (("sample", "x"), s)})
    began = time.process_time()
    groups = Relations.among(Sketches.of(lambda rows: data.isel(sample=rows), count)).groups()
    seconds = round(time.process_time() - began, 1)
    return name, count, seconds, groups.max() + 1, count // size


if __name__ == "__main__":
    table = [measure(name, count) for name in CASES for count in (10_000, 100_000)]
    columns = ["inputs", "functions", "seconds", "groups", "true groups"]
    print(pd.DataFrame(table, columns=columns).to_string(index=False))
