"""The jobs that make a problem's data set."""

import hashlib
import json
import pkgutil
from typing import Any

import numpy as np
import xarray as xr

from widthlab.data.checks import checked
from widthlab.errors import WidthlabError


def make_data(problem: str, settings: dict[str, Any], digest: str | None = None) -> xr.Dataset:
    """Build and check the data of the problem class at `module:Class`.

    A `digest` is what the values must come to.
    """
    dataset = checked(pkgutil.resolve_name(problem)(**settings).build())
    found = _digest(dataset)
    if digest and digest != found:  # it would be filed under the old one
        raise WidthlabError("The data changed after the study started. Run the command again.")
    return dataset.assign_attrs(kind=problem.partition(":")[2], digest=found)


def download_data(problem: str, settings: dict[str, Any]) -> None:
    """Bring the problem's file into the cache."""
    if file := pkgutil.resolve_name(problem)(**settings).download():
        print("Cached at", file)


def _digest(dataset: xr.Dataset) -> str:
    """Of all that a run takes from the data."""
    total = hashlib.sha256(dataset.attrs.get("stored_layouts", "").encode())
    for name in sorted(map(str, dataset.variables)):
        variable, values = dataset[name], dataset[name].values
        total.update(json.dumps([name, dict(variable.sizes), variable.attrs], default=str).encode())
        numeric = values.dtype.kind in "biuf"
        total.update(
            np.ascontiguousarray(values).data if numeric else str(values.tolist()).encode()
        )
    return total.hexdigest()[:16]
