"""Runs that earlier releases stored, brought to the present format."""

import json

import xarray as xr

from widthlab.models import model_class


def upgraded(run: xr.Dataset) -> xr.Dataset:
    """With all that `widthlab.load` reads."""
    if run.attrs["format_version"] > 1:
        return run
    settings = json.loads(run.attrs["run"])
    given = settings | settings["training"] | {"folds": False}
    keys = model_class(settings["model"]).model_fields
    architecture = {key: given[key] for key in keys if given[key] is not None}
    if not settings["factory"]:  # biases were columns
        columns = [name for name in run if str(name).endswith(".bias") and run[name].ndim == 2]
        run = run.assign({name: run[name][:, 0] for name in columns})
    run = run.rename(input_spread="input_std", output_spread="output_std")
    return run.assign_attrs(architecture=json.dumps(architecture))
