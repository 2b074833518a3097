"""What the data check reports, and its one way to remove functions."""

import numpy as np
import xarray as xr
from jaxtyping import Bool

from widthlab.data.layout import memberships
from widthlab.errors import WidthlabError

Findings = list[str]
Chosen = Bool[np.ndarray, " sample"]


def without(dataset: xr.Dataset, unwanted: Chosen, reason: str, findings: Findings) -> xr.Dataset:
    """Remove functions and say so. It is an error if that empties a set."""
    if not unwanted.any():
        return dataset
    removed = f"{counted(unwanted.sum(), 'function')} {reason}"
    for name, members in memberships(dataset).items():
        if members.any() and unwanted[members].all():
            raise WidthlabError(
                f"No {name} function of {dataset.attrs.get('source', 'the data')} remains after "
                f"removing {removed}."
            )
    findings.append(f"Removed {removed}.")
    return dataset.isel(sample=~unwanted)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
