"""How a finished run ended, judged from its training alone."""

from typing import Any

import numpy as np
import xarray as xr

_BLOWN_UP = 10  # times its own lowest loss


def outcome(run: xr.Dataset) -> dict[str, Any]:
    """`status`, `tail_loss` and `min_loss`.

    A run that fits its own training data no better than their mean does has diverged if its loss
    is not finite or has climbed far above its lowest, and has otherwise collapsed.
    """
    steps, losses, final = run.step.values, run.loss.values, run.attrs["train_loss"]
    tail = float(np.median(losses[steps >= 0.9 * run.attrs["steps"]]))
    lowest, mean = float(np.fmin.reduce(losses)), run.attrs["mean_predictor_loss"]
    if not np.isfinite(final):
        return {"status": "diverged", "tail_loss": np.nan, "min_loss": lowest}
    worse = "diverged" if tail > _BLOWN_UP * lowest else "collapsed"
    return {"status": "ok" if final < mean else worse, "tail_loss": tail, "min_loss": lowest}
