"""The data check that every data set passes before training."""

import json
from hashlib import blake2b

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float, Float32, Int
from scipy.spatial import KDTree

from widthlab.data.layout import memberships
from widthlab.errors import WidthlabError

ROUNDING = 0.03
"""A rounded copy is at most this far from its original, as a fraction of the way to a neighbour."""
NEIGHBOURS = 4
SKETCH_SIZE = 8

Findings = list[str]


def checked(dataset: xr.Dataset) -> xr.Dataset:
    """The data without unusable or leaked functions, and the findings in the attribute `checks`."""
    findings: Findings = json.loads(dataset.attrs.get("checks", "[]"))
    dataset = _finite(dataset, findings)
    _report_constants(dataset, findings)
    return _without_leaks(dataset, findings).assign_attrs(checks=json.dumps(findings))


def _finite(dataset: xr.Dataset, findings: Findings) -> xr.Dataset:
    u, s = dataset["u"].values, dataset["s"].values
    unobserved, unknown = ~np.isfinite(s), ~np.isfinite(u)
    missing = unobserved
    if "location" in dataset:
        is_point = np.isfinite(dataset["location"].values[..., 0])
        missing = unobserved[is_point]
    if missing.any():
        findings.append(
            f"Masked {_counted(missing.sum(), 'NaN or infinite output value')} "
            f"({missing.mean():.1%} of all): no loss or error counts them."
        )
        dataset = dataset.assign(s=dataset["s"].where(~unobserved))
    outside = unknown.all(axis=0)
    if dataset["u"].dims == dataset["s"].dims:
        outside = outside | (unknown & unobserved)
    if outside.any() and not outside.all():
        findings.append("Set inputs to 0 where they are NaN or infinite outside the domain.")
        dataset = dataset.assign(u=dataset["u"].where(~(unknown & outside), 0))
        unknown = unknown & ~outside
    broken = unknown.reshape(len(u), -1).any(axis=1) | unobserved.reshape(len(s), -1).all(axis=1)
    return _without(dataset, broken, "with NaN or infinite inputs, or no finite output", findings)


def _report_constants(dataset: xr.Dataset, findings: Findings) -> None:
    training = memberships(dataset)["training"]
    for name, side in (("u", "input"), ("s", "output")):
        values = _by_channel(dataset, name)
        # Nearly all data varies between its first functions, which saves a pass over the rest.
        for channel in np.flatnonzero(~_varies(values[np.flatnonzero(training)[:2]])):
            if training.sum() > 1 and not _varies(values[training, :, channel, None]):
                subject = (
                    f"Channel {channel} of the {side}" if values.shape[2] > 1 else f"The {side}"
                )
                findings.append(f"{subject} is constant: the same in every training function.")


def _varies(values: Float32[np.ndarray, "sample point channel"]) -> Bool[np.ndarray, " channel"]:
    return (np.fmax.reduce(values) > np.fmin.reduce(values)).any(axis=0)


def _without_leaks(dataset: xr.Dataset, findings: Findings) -> xr.Dataset:
    u, sets = _by_channel(dataset, "u"), memberships(dataset)
    # Adding zero makes -0.0 and 0.0 one bit pattern.
    digests = [blake2b((function + 0).tobytes()).digest() for function in u]
    # Each channel counts alike, whatever its units.
    spread = (u.max(axis=0).astype(float) - u.min(axis=0)).max(axis=0)
    scale = np.where(spread > 0, spread, np.inf)
    sketches = _sketches(u, scale)
    kept = np.ones(len(u), bool)

    def distinct(name: str) -> Int[np.ndarray, " function"]:
        return np.array(
            list({digests[row]: row for row in np.flatnonzero(sets[name] & kept)}.values())
        )

    # Validation functions choose settings, so one that is also a test function leaks too.
    for name, other in (("test", "training"), ("validation", "training"), ("validation", "test")):
        rows, originals = np.flatnonzero(sets[name] & kept), distinct(other)
        if len(rows) and len(originals):
            ranks = [1, min(NEIGHBOURS, len(originals))]
            closest = originals[KDTree(sketches[originals]).query(sketches[rows], k=ranks)[1]]
            leaked = np.zeros(len(u), bool)
            leaked[rows] = [
                _is_copy(u[row] / scale, *(u[near] / scale))
                for row, near in zip(rows, closest, strict=True)
            ]
            reason = f"from the {name} set whose input is also in the {other} set"
            dataset = _without(dataset, leaked[kept], reason, findings)
            kept &= ~leaked
    for name, members in sets.items():
        if repeats := (members & kept).sum() - len(distinct(name)):
            findings.append(f"Kept {_counted(repeats, 'duplicate input')} within the {name} set.")
    return dataset


def _sketches(
    u: Float32[np.ndarray, "sample point channel"], scale: Float[np.ndarray, " channel"]
) -> Float[np.ndarray, "sample sketch"]:
    """A random projection. Copies stay close in it, where a tree finds them in near-linear time."""
    directions = np.random.default_rng(0).standard_normal((u[0].size, SKETCH_SIZE))
    blocks = np.array_split(u, min(len(u), 1 + u.size // 2**22))
    return np.concatenate(
        [(block / scale).reshape(len(block), -1) @ directions for block in blocks]
    )


def _is_copy(
    function: Float[np.ndarray, "point channel"],
    nearest: Float[np.ndarray, "point channel"],
    neighbour: Float[np.ndarray, "point channel"],
) -> bool:
    """Whether `function` equals `nearest`, exactly or up to rounding."""
    near, far = nearest - function, neighbour - function
    gap, spacing = np.linalg.norm(near), np.linalg.norm(far)
    # In a one-parameter family two functions can be very close by chance. They then differ along
    # the family, towards a neighbour, which rounding errors do not.
    along_family = abs(np.vdot(near, far)) > 0.8 * gap * spacing
    equal = (np.abs(near) <= 3e-7 * np.abs(function)).all()
    return bool(equal or (gap <= ROUNDING * spacing and not along_family))


def _without(
    dataset: xr.Dataset, unwanted: Bool[np.ndarray, " sample"], reason: str, findings: Findings
) -> xr.Dataset:
    if not unwanted.any():
        return dataset
    removed = f"{_counted(unwanted.sum(), 'function')} {reason}"
    for name, members in memberships(dataset).items():
        if members.any() and unwanted[members].all():
            raise WidthlabError(
                f"No {name} function of {dataset.attrs.get('source', 'the data')} remains after "
                f"removing {removed}."
            )
    findings.append(f"Removed {removed}.")
    return dataset.isel(sample=~unwanted)


def _by_channel(dataset: xr.Dataset, name: str) -> Float32[np.ndarray, "sample point channel"]:
    array = dataset[name]
    channels = array.shape[-1] if str(array.dims[-1]).endswith("_channel") else 1
    return array.values.reshape(len(array), -1, channels)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
