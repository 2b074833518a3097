"""The Burgers file of Li et al. (2021), and a check of its physics."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from widthlab.data import download
from widthlab.data.equations.burgers_solver import States, final_states
from widthlab.data.readers import open_arrays
from widthlab.errors import WidthlabError

MIRRORS: dict[str, str | None] = {
    "https://ssd.mathworks.com/supportfiles/nnet/data/burgers1d/burgers_data_R10.mat": None,
    "https://drive.usercontent.google.com/download"
    "?id=16a8od4vidbiNR3WtaBPCSZ0T3moxjhYe&export=download&confirm=t": (
        "9cbbe5070556c777b1ba3bacd49da5c36ea8ed138ba51b6ee76a24b971066ecd"
    ),
}
ROWS = 2048
VISCOSITY = 0.1
_CHECKED_ROWS = 4
_FITS = 0.02  # the relative misfit up to which the stated viscosity stands
_NOT_BURGERS = 0.1


def rows(path: Path, grid: int) -> int:
    """The number of functions in a file that can be subsampled to `grid` points."""
    with _states(path) as (initial, _):
        _stride(path, initial.shape[1], grid)
        return initial.shape[0]


def read(path: Path, grid: int, stated: float) -> tuple[States, States, float, str]:
    """Return the initial and final states, the viscosity that fits them, and a finding."""
    with _states(path) as states:
        stride = _stride(path, states[0].shape[1], grid)
        initial, final = (np.array(array[:, ::stride]) for array in states)
        return initial, final, *_fit_viscosity(path, states, stated)


def cached(mirrors: download.Mirrors) -> Path | None:
    return download.cached(mirrors)


def fetch(mirrors: download.Mirrors) -> Path:
    return download.fetch(mirrors, _verify)


def _verify(path: Path) -> None:
    """Refuse a download that is not whole Burgers data."""
    with _states(path) as states:
        if not all(np.isfinite(array[:, :]).all() for array in states):
            raise WidthlabError(f"{path.name} holds values that are not finite.")
        _fit_viscosity(path, states, VISCOSITY)


@contextmanager
def _states(path: Path) -> Iterator[tuple[Any, Any]]:
    with download.unzipped(path) as file, open_arrays(file) as arrays:
        shapes = {name: arrays[name].shape for name in arrays}
        if len(shapes.get("a", ())) != 2 or shapes["a"] != shapes.get("u"):
            raise WidthlabError(
                f"{path.name} is not a Burgers data set, which holds initial states `a` and final "
                f"states `u`, both (functions, points). It holds {shapes}."
            )
        yield arrays["a"], arrays["u"]


def _stride(path: Path, points: int, grid: int) -> int:
    if points % grid:
        raise WidthlabError(f"grid = {grid} does not divide the {points} points of {path.name}.")
    return points // grid


def _fit_viscosity(path: Path, states: tuple[Any, Any], stated: float) -> tuple[float, str]:
    """Solve a few rows again, and see whether the stated viscosity gives the file's answers."""
    from scipy.optimize import minimize_scalar  # slow to import, and a dry run never solves

    initial, final = (np.array(array[:_CHECKED_ROWS], np.float64) for array in states)

    def misfit(viscosity: float) -> float:
        with np.errstate(all="ignore"):
            solved = final_states(initial, viscosity, final.shape[1])
            error = np.linalg.norm(solved - final) / np.linalg.norm(final)
        return float(np.nan_to_num(error, nan=1e6, posinf=1e6))

    fit = minimize_scalar(
        lambda log: misfit(np.exp(log)), bounds=np.log([0.005, 10]), options={"xatol": 1e-3}
    )
    best, at_stated = float(f"{np.exp(fit.x):.3g}"), misfit(stated)
    if fit.fun > _NOT_BURGERS:
        raise WidthlabError(
            f"{path.name} does not solve Burgers' equation on (0, 2π) up to t = 1: the best "
            f"viscosity, {best}, misses by {fit.fun:.0%}. Use it as your own data instead."
        )
    found = f"ν = {best} fits {len(final)} rows of the file within {fit.fun:.2%}"
    if at_stated <= _FITS:
        return stated, f"The stated viscosity {stated} holds (misfit {at_stated:.2%}); {found}."
    return best, f"The stated viscosity {stated} misses by {at_stated:.1%}; {found}."
