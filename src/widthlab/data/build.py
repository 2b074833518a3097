"""The jobs that make a problem's data set."""

import hashlib
import pkgutil
from typing import Any

import numpy as np
import xarray as xr

from widthlab.data.checks import checked


def make_data(problem: str, settings: dict[str, Any]) -> xr.Dataset:
    """Build and check the data of the problem class at `module:Class`."""
    dataset = checked(pkgutil.resolve_name(problem)(**settings).build())
    values = hashlib.sha256()
    for name in ("u", "s"):
        values.update(np.ascontiguousarray(dataset[name].values).data)
    print("Source:", dataset.attrs["source"])
    print("Checks:", dataset.attrs.get("checks"))
    return dataset.assign_attrs(kind=problem.partition(":")[2], digest=values.hexdigest()[:16])


def download_data(problem: str, settings: dict[str, Any]) -> None:
    """Bring the problem's file into the cache."""
    if file := pkgutil.resolve_name(problem)(**settings).download():
        print("Cached at", file)
