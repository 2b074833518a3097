"""What a problem's held-out error is without a neural network."""

import json
from numbers import Real
from pathlib import Path

import numpy as np
import xarray as xr

from widthlab import store
from widthlab.data.domain import Domain
from widthlab.data.functions import Functions, Scaling
from widthlab.data.layout import split
from widthlab.evaluation.errors import Outputs, mean_error

_RIDGES = 10.0 ** np.arange(-12, 1)  # as shares of the inputs' largest variance
_RIDGE_WITHOUT_VALIDATION = 1e-6
_MAX_FITTED = 2048  # functions or input values, whichever is fewer: the fit is cubic in that


def baselines(data: Path) -> xr.Dataset:
    """The test errors of the mean training output and of linear least squares on all its points."""
    dataset = store.read(data, "data")
    domain = Domain.of(dataset)
    training, validation, test = (
        Functions.of(split(dataset, name), domain) for name in ("training", "validation", "test")
    )
    observed = np.isfinite(training.outputs)
    # Scattered outputs share no grid: their mean is a constant, and they get no linear fit.
    over = 0 if domain.scattered is None else (0, 2)
    total = training.outputs.sum(over, np.float64, keepdims=True, where=observed)
    mean = total / np.maximum(observed.sum(over, keepdims=True), 1)
    linear = _linear_error(training, validation, test, mean) if domain.scattered is None else np.nan
    return xr.Dataset(
        {
            "mean_rel_l2": mean_error(mean, test.outputs),
            "linear_rel_l2": linear,
            "training_functions": len(training.inputs),
            "validation_functions": len(validation.inputs),
            "test_functions": len(test.inputs),
            **{name: dataset.attrs[name] for name in ("kind", "source", "checks", "digest")},
            "constants": _constants(dataset),
        }
    )


def _constants(dataset: xr.Dataset) -> str:
    """The sizes of the data's axes and the constants of its equation, as JSON."""
    given = {**dataset.sizes, **dataset.attrs}
    kept = given.keys() - {"sample", "format_version"}
    return json.dumps({k: float(v) for k, v in given.items() if k in kept and isinstance(v, Real)})


def _linear_error(
    training: Functions, validation: Functions, test: Functions, mean: Outputs
) -> float:
    """Ridge regression, with its strength chosen on the validation functions."""
    scaling = Scaling.of(training.inputs, normalise=True)

    def features(functions: Functions) -> np.ndarray:
        return scaling.apply(functions.inputs).reshape(len(functions.inputs), -1).astype(np.float64)

    inputs = features(training)
    centre = inputs.mean(0)
    rows = slice(None if inputs.shape[1] <= _MAX_FITTED else _MAX_FITTED)
    left, singular, right = np.linalg.svd(inputs[rows] - centre, full_matrices=False)
    outputs = training.outputs[rows]
    outputs = np.where(np.isnan(outputs), 0, outputs - mean.astype(np.float32))
    projected = left.T.astype(np.float32) @ outputs.reshape(len(outputs), -1)

    def error(functions: Functions, ridge: float) -> float:
        gain = singular / (singular**2 + ridge * singular[0] ** 2 + np.finfo(float).tiny)
        fitted = ((features(functions) - centre) @ right.T * gain) @ projected
        return mean_error(mean + fitted.reshape(functions.outputs.shape), functions.outputs)

    ridge = _RIDGE_WITHOUT_VALIDATION
    if len(validation.inputs):
        ridge = min(_RIDGES, key=lambda ridge: error(validation, ridge))
    return error(test, ridge)
