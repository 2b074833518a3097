"""The held-out error of a prediction."""

import numpy as np
from jaxtyping import Float

Outputs = Float[np.ndarray, "function channel value"]


def relative_errors(prediction: Outputs, truth: Outputs) -> Float[np.ndarray, " function"]:
    """‖prediction − truth‖ / ‖truth‖ over each function's observed values."""
    observed = np.isfinite(truth)
    with np.errstate(all="ignore"):
        misfit, size = (
            np.square(values, dtype=np.float64).sum((1, 2), where=observed)
            for values in (prediction - truth, truth)
        )
        return np.sqrt(misfit / size)


def mean_error(prediction: Outputs, truth: Outputs) -> float:
    """The mean relative error, leaving out functions that are zero throughout and so have none."""
    errors = relative_errors(prediction, truth)[np.nan_to_num(truth).any((1, 2))]
    return float(errors.mean()) if len(errors) else np.nan
