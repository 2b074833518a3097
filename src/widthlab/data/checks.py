"""The data check that every data set passes before training. docs/held-out.md lists its findings.

Whatever befalls the training and validation functions is decided without the test functions.
"""

import json

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float

from widthlab.data.crashes import crashed
from widthlab.data.findings import Findings, counted, without
from widthlab.data.layout import channel_names, grid_dims, memberships
from widthlab.data.leaks import without_leaks
from widthlab.data.masks import InputMasks
from widthlab.data.sketches import LARGEST, by_channel, hashes

STRAY = 0.05
"""Gaps in the inputs of no more than this share of the training functions are accidents."""
ROUNDING = 1e-5
"""The most that float32 may change a channel, as a share of its standard deviation."""

ByChannel = Float[np.ndarray, "sample point channel"]


def checked(dataset: xr.Dataset) -> xr.Dataset:
    """The data without unusable or leaked functions, and the findings in the attribute `checks`."""
    findings: Findings = json.loads(dataset.attrs.get("checks", "[]"))
    dataset = dataset.copy()
    unrelated = dataset.attrs.pop("unrelated", "").split()
    dataset = _without_broken(dataset, findings)
    test = dataset.is_test.values
    blank = crashed(dataset, ~test) | crashed(dataset, np.ones_like(test)) & test
    reason = "whose output is blank, as if the solver had crashed"
    dataset = without(dataset, blank, reason, findings)
    for name in ("validation", "test"):
        if name not in unrelated:
            dataset = without_leaks(dataset, name, findings)
    _report_constants(dataset, findings)
    _report_duplicates(dataset, findings)
    dataset = _narrowed(_masked(dataset, findings), findings)
    return dataset.assign_attrs(checks=json.dumps(findings))


def _without_broken(dataset: xr.Dataset, findings: Findings) -> xr.Dataset:
    for name in ("u", "s"):
        if (infinite := np.abs(dataset[name].values) > np.float64(LARGEST)).any():
            dataset[name] = dataset[name].where(~infinite)
    gaps, unobserved = (np.isnan(by_channel(dataset[name])) for name in ("u", "s"))
    missing = unobserved
    if "location" in dataset:
        missing = unobserved[np.isfinite(dataset.location.values[..., 0])]
    if missing.any():
        findings.append(
            f"Masked {counted(missing.sum(), 'NaN or infinite output value')} "
            f"({missing.mean():.1%} of all): no loss or error counts them."
        )
    broken = gaps.all(axis=1).any(axis=1) | unobserved.all(axis=(1, 2))
    stray, training = gaps.any(axis=(1, 2)), memberships(dataset)["training"] & ~broken
    if stray[training].sum() <= STRAY * training.sum():
        if grid_dims(dataset.u) == [dim for dim in grid_dims(dataset.s) if dim != "t"]:
            # A rare obstacle shows in the output too.
            outside = unobserved.any(axis=2).reshape(len(gaps), -1, gaps.shape[1]).any(axis=1)
            stray = (gaps.any(axis=2) & ~outside).any(axis=1)
        broken |= stray
    return without(dataset, broken, "with NaN or infinite inputs, or no finite output", findings)


def _masked(dataset: xr.Dataset, findings: Findings) -> xr.Dataset:
    u = by_channel(dataset.u)
    if not np.isnan(u).any():
        return dataset
    masks = InputMasks.of(u[memberships(dataset)["training"]])
    reason = "with NaN or infinite inputs in a channel where no training function has any"
    dataset = without(dataset, ~masks.fits(u), reason, findings)
    if not masks.channels:
        return dataset
    names, dims = channel_names(dataset.u), ["sample", *grid_dims(dataset.u)]
    added = [f"mask of {names[channels[0]]}" for channels in masks.channels]
    values = masks.apply(dataset.u.values.reshape(*dataset.u.shape[: len(dims)], -1))
    findings.append(
        "Filled the gaps in the inputs with the training mean, and added "
        f"{counted(len(added), 'input channel')} to mark them."
    )
    u_with_masks = [*dims, "input_channel"], values, dataset.u.attrs
    return (
        dataset.drop_vars(["u", "input_channel"], errors="ignore")
        .assign(u=u_with_masks)
        .assign_coords(input_channel=names + (added if len(added) > 1 else ["mask"]))
        .assign_attrs(masks.added_to(dataset.attrs))
    )


def _report_constants(dataset: xr.Dataset, findings: Findings) -> None:
    training = memberships(dataset)["training"]
    for name, side in (("u", "input"), ("s", "output")):
        values, names = by_channel(dataset[name]), channel_names(dataset[name])
        # Nearly all data varies between its first functions, which saves a pass over the rest.
        for channel in np.flatnonzero(~_varies(values[np.flatnonzero(training)[:2]])):
            if training.sum() > 1 and not _varies(values[training, :, channel, None]):
                subject = f"Channel {names[channel]} of the" if len(names) > 1 else "The"
                findings.append(
                    f"{subject} {side} is constant: the same in every training function."
                )


def _report_duplicates(dataset: xr.Dataset, findings: Findings) -> None:
    inputs = hashes(dataset.u.values)
    for name, members in memberships(dataset).items():
        if repeats := members.sum() - len(np.unique(inputs[members])):
            findings.append(f"Kept {counted(repeats, 'duplicate input')} within the {name} set.")


def _varies(values: ByChannel) -> Bool[np.ndarray, " channel"]:
    return (np.fmax.reduce(values) > np.fmin.reduce(values)).any(axis=0)


def _narrowed(dataset: xr.Dataset, findings: Findings) -> xr.Dataset:
    for name in ("u", "s"):
        if dataset[name].dtype == np.float32:
            continue
        training = by_channel(dataset[name])[memberships(dataset)["training"]]
        with np.errstate(over="ignore"):
            if all(map(_fits_float32, np.moveaxis(training, 2, 0))):
                dataset[name] = dataset[name].astype(np.float32)
        overflows = np.isinf(by_channel(dataset[name])).any(axis=(1, 2))
        dataset = without(dataset, overflows, "far beyond the range of the training set", findings)
    return dataset


def _fits_float32(channel: Float[np.ndarray, "sample point"]) -> bool:
    """Rounding is set against how the functions differ, not against a profile that all share."""
    error = np.nansum((channel.astype(np.float32) - channel) ** 2)
    mean = np.nansum(channel, axis=0) / np.maximum((~np.isnan(channel)).sum(axis=0), 1)
    if not _varies(channel[..., None]):
        mean = np.zeros(1)
    return bool(error <= ROUNDING**2 * np.nansum((channel - mean) ** 2))
