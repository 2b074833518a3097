"""Summaries with invented numbers, so that every verdict is known beforehand."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from widthlab.reporting.results import Results

SCATTER = (0.97, 1.0, 1.03)
STEPS = np.arange(0, 80_001, 1000).clip(1)
NAN = float("nan")
PAPER = {
    "antiderivative": ("Antiderivative", 2000, {"x": 100, "length_scale": 0.2}),
    "diffusion_reaction": (
        "DiffusionReaction",
        5000,
        {"x": 100, "t": 100, "length_scale": 0.2, "diffusivity": 0.01, "reaction_rate": 0.01},
    ),
    "burgers": ("Burgers", 2048, {"x": 256, "viscosity": 0.1}),
}
TRAINING = {
    **{"steps": 80_000, "points": "all", "optimiser": "adam", "learning_rate": 1e-3},
    **{"loss": "mse", "weight_decay": 0.0, "schedule": "constant", "warmup": 0.0},
    **{"normalise": False, "parametrisation": "paper", "activation": "selu", "log_every": 1000},
}
OWN_TRAINING = {
    "don": {"depth": 3, "basis": None, "frequencies": 0},
    "fno": {"depth": 4, "modes": 16, "padding": 0.0},
    "antiderivative": {"batch_size": 2000, "points": 1},
    "diffusion_reaction": {"batch_size": 4000, "points": 100, "learning_rate": 3e-4},
    "burgers": {"batch_size": 800},
}


def seeds(width, loss, /, test=0.1, validation=None, scatter=SCATTER, pace=2000, **keys):
    """A run per factor in `scatter`, or per status there. Losses decay over `pace` steps."""
    names = {"variant": "default", "model": "don", "problem": "antiderivative"}
    names = {key: keys.pop(key, default) for key, default in names.items()}
    training = TRAINING | OWN_TRAINING.get(names["model"], {})
    training |= OWN_TRAINING.get(names["problem"], {})
    if (names["model"], names["problem"]) == ("fno", "diffusion_reaction"):
        training |= {"points": "all"}
    rows = []
    for seed, factor in enumerate(scatter):
        status, factor = (factor, 1) if isinstance(factor, str) else ("ok", factor)
        curve, steps = loss * factor + np.exp(-STEPS / (pace * factor)), STEPS[-1]
        if status == "diverged":
            curve, steps = np.r_[1, 0.1, 1e3, 1e30, [NAN] * (len(STEPS) - 4)], STEPS[4]
        errors = {"test": test * factor, "validation": (validation or test) * factor}
        numbers = {"tail_loss": loss * factor, "min_loss": np.nanmin(curve), "loss": curve}
        numbers |= {"steps": steps, "parameters": width**2, "seconds": width}
        for part, error in errors.items():
            numbers |= {f"{part}_scaled_rmse": error, f"{part}_rel_l2": error}
        rows.append(
            names
            | {"width": width, "seed": seed, "status": status}
            | {name: value * (NAN if status == "failed" else 1) for name, value in numbers.items()}
            | {"training": json.dumps(training | keys)}
            | {"file": f"{names['model']}-{names['variant']}-{width}-{seed}.nc"}
        )
    return rows


def results(*groups, **facts):
    """`facts` replace those of every problem."""
    runs = pd.DataFrame([row for group in groups for row in group]).rename_axis("run")
    if facts.get("validation_functions") == 0:
        runs[["validation_scaled_rmse", "validation_rel_l2"]] = NAN
    problems = {}
    for name in runs.problem.unique():
        equation, samples, constants = PAPER.get(name, ("OwnFile", 100, {"x": 8}))
        problems[name] = {
            **{"equation": equation, "source": "generated", "constants": json.dumps(constants)},
            **{"training_functions": samples, "validation_functions": 200, "test_functions": 200},
            **{"mean_scaled_rmse": 1.0, "linear_scaled_rmse": 0.9, **facts},
        }
    summary = runs.drop(columns="loss").to_xarray().drop_vars("run")
    summary["loss"] = xr.DataArray(np.stack(runs.loss), {"step": STEPS}, ("run", "step"))
    table = pd.DataFrame.from_dict(problems, orient="index").rename_axis("dataset")
    return Results.of(summary.merge(table.to_xarray()).assign_attrs(study="invented"))
