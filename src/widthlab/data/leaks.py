"""Held-out functions that are not new, in sets that were not drawn by groups."""

import numpy as np
import xarray as xr

from widthlab.data.findings import Chosen, Findings, without
from widthlab.data.groups import Relations
from widthlab.data.layout import memberships
from widthlab.data.sketches import Sketches


def without_leaks(dataset: xr.Dataset, name: str, findings: Findings) -> xr.Dataset:
    """Remove from the validation or test set what is related to a function of an earlier set."""
    sets = memberships(dataset)
    if not sets[name].any():
        return dataset
    rows = np.flatnonzero(sets["training"] | sets["validation"] | sets[name])
    relations = Relations.among(
        Sketches.of(lambda some: dataset.isel(sample=rows[some]), len(rows))
    )
    held_out = sets[name][rows]
    earlier = "training" if name == "validation" else "training or validation"
    leaked = _beside(relations.groups(), ~held_out)
    if leaked[held_out].all():
        # Then it is so by design: later times of the same runs, or the same inputs made stronger.
        leaked = _beside(relations.groups(relations.copies), ~held_out)
        leaked[relations.steps[~held_out[relations.steps[:, ::-1]]]] = True
        findings.append(
            f"Every {name} function continues or varies a {earlier} function, so the {name} error "
            "is not the error on new functions."
        )
    unwanted = np.zeros(dataset.sizes["sample"], bool)
    unwanted[rows] = leaked & held_out
    reason = f"from the {name} set whose input, or a related one, is also in the {earlier} set"
    return without(dataset, unwanted, reason, findings)


def _beside(group: np.ndarray, others: Chosen) -> Chosen:
    return np.isin(group, group[others])
