"""What a problem's held-out error is without a neural network."""

import json
from dataclasses import replace
from functools import partial
from math import ceil
from numbers import Real
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from widthlab import store
from widthlab.data.functions import Functions, Scaling
from widthlab.evaluation.errors import Outputs, Predictor, Truth

_RIDGES = 10.0 ** np.arange(-12, 1)  # as shares of the inputs' largest variance
_RIDGE_WITHOUT_VALIDATION = 1e-6
_MAX_FITTED = 2048  # functions or input values, whichever is fewer: the fit is cubic in that


def baselines(data: Path) -> xr.Dataset:
    """The test errors of the mean training output and of linear least squares on all its points."""
    dataset = store.read(data, "data")
    truth = Truth(dataset)
    standard = replace(truth.training, outputs=truth.scaling.apply(truth.training.outputs))
    training = _on_shared_nodes(standard)
    if training:
        mean = training.mean_output()
        found = truth.errors(lambda asked: _placed(mean, asked, truth), "test").overall("mean_")
        found |= truth.errors(_least_squares(training, truth), "test").overall("linear_")
    else:
        found = truth.errors(lambda _: truth.scaling.mean[:, None], "test").overall("mean_")
        found |= dict.fromkeys(("linear_rel_l2", "linear_scaled_rmse"), np.nan)
    return xr.Dataset(
        {
            **found,
            **{f"{name}_functions": part.sizes["sample"] for name, part in truth.parts.items()},
            **{name: dataset.attrs[name] for name in ("source", "checks", "digest")},
            "equation": dataset.attrs["kind"],
            "constants": _constants(dataset),
        }
    )


def _constants(dataset: xr.Dataset) -> str:
    """The sizes of the data's axes and the constants of its equation, as JSON."""
    given = {**dataset.sizes, **dataset.attrs}
    kept = given.keys() - {"sample", "format_version"}
    return json.dumps({k: float(v) for k, v in given.items() if k in kept and isinstance(v, Real)})


def _on_shared_nodes(functions: Functions) -> Functions | None:
    """With a column for each node, if the functions share theirs in whatever order."""
    if functions.points is None:
        return functions
    count, channels, values = functions.outputs.shape
    nodes = functions.domain.output_shape[1]
    if nodes > values:
        return None
    observed = np.isfinite(functions.outputs)
    dense = np.full((count, channels * nodes), np.nan, functions.outputs.dtype)
    dense[observed.nonzero()[0], functions.points[observed]] = functions.outputs[observed]
    return replace(functions, outputs=dense.reshape(count, channels, nodes), points=None)


def _placed(standard: Outputs, asked: Functions, truth: Truth) -> Outputs:
    """In the data's units, and from the training nodes to the nearest ones that were asked for."""
    nodes, wanted = truth.training.domain, asked.domain
    if wanted.scattered is not None and not wanted.same_nodes(nodes):
        standard = standard[..., KDTree(nodes.scattered).query(wanted.scattered)[1]]
    if asked.points is not None:
        standard = np.take_along_axis(standard, asked.points[:, :1], axis=2)
    return truth.scaling.undo(standard)


def _least_squares(training: Functions, truth: Truth) -> Predictor:
    """Ridge regression, with its strength chosen on the validation functions."""
    scaling = Scaling.of(training.inputs, normalise=True)

    def features(functions: Functions) -> np.ndarray:
        return scaling.apply(functions.inputs).reshape(len(functions.inputs), -1)

    inputs, mean = features(training), training.mean_output()
    centre = inputs.mean(0, np.float64)
    rows = slice(None, None, ceil(len(inputs) / _MAX_FITTED) if len(centre) > _MAX_FITTED else 1)
    left, singular, right = np.linalg.svd(inputs[rows] - centre, full_matrices=False)
    outputs = np.nan_to_num(training.outputs[rows] - mean.astype(np.float32), copy=False)
    projected = left.T.astype(np.float32) @ outputs.reshape(len(outputs), -1)

    def predict(ridge: float, asked: Functions) -> Outputs:
        gain = singular / (singular**2 + ridge * singular[0] ** 2 + np.finfo(float).tiny)
        fitted = ((features(asked) - centre) @ right.T * gain) @ projected
        return _placed(mean + fitted.reshape(-1, *mean.shape[1:]), asked, truth)

    def error(predictor: Predictor) -> float:
        return truth.errors(predictor, "validation").overall()["scaled_rmse"]

    if not truth.parts["validation"].sizes["sample"]:
        return partial(predict, _RIDGE_WITHOUT_VALIDATION)
    return min((partial(predict, ridge) for ridge in _RIDGES), key=error)
