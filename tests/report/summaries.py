"""Summaries with invented numbers, so that every verdict is known beforehand."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from widthlab.config.training import Training
from widthlab.studies.width.analysis.results import Results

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
PAPER_TRAINING = {
    "antiderivative": {"batch_size": 2000, "points": 1},
    "diffusion_reaction": {"batch_size": 4000, "points": 100, "learning_rate": 3e-4},
    "burgers": {"batch_size": 800},
}


def seeds(width, loss, test=0.1, validation=None, scatter=SCATTER, pace=2000, **keys):
    """A run per factor in `scatter`; a factor of NaN diverges. Losses decay over `pace` steps."""
    names = {"variant": "default", "model": "don", "problem": "antiderivative"}
    names = {key: keys.pop(key, default) for key, default in names.items()}
    training = PAPER_TRAINING.get(names["problem"], {})
    if (names["model"], names["problem"]) == ("fno", "diffusion_reaction"):
        training = training | {"points": "all"}
    rows = []
    for seed, factor in enumerate(scatter):
        curve = loss * factor + np.exp(-STEPS / (pace * factor))
        if diverged := np.isnan(factor):
            curve = np.r_[1, 0.1, 1e3, 1e30, [NAN] * (len(STEPS) - 4)]
        rows.append(
            names
            | {"width": width, "seed": seed, "status": "diverged" if diverged else "ok"}
            | {"tail_loss": loss * factor, "min_loss": np.nanmin(curve), "loss": curve}
            | {"test_rel_l2": test * factor, "validation_rel_l2": (validation or test) * factor}
            | {"steps": STEPS[4 if diverged else -1], "parameters": width**2, "seconds": width}
            | {"training": Training(**training | keys).model_dump_json()}
        )
    return rows


def results(*groups, **facts):
    """`facts` replace those of every problem."""
    runs = pd.DataFrame([row for group in groups for row in group]).rename_axis("run")
    problems = {}
    for name in runs.problem.unique():
        kind, samples, constants = PAPER.get(name, ("OwnFile", 100, {"x": 8}))
        problems[name] = {
            **{"kind": kind, "source": "generated", "constants": json.dumps(constants)},
            **{"training_functions": samples, "validation_functions": 200, "test_functions": 200},
            **{"mean_rel_l2": 1.0, "linear_rel_l2": 0.9, **facts},
        }
    summary = runs.drop(columns="loss").to_xarray().drop_vars("run")
    summary["loss"] = xr.DataArray(np.stack(runs.loss), {"step": STEPS}, ("run", "step"))
    table = pd.DataFrame.from_dict(problems, orient="index").rename_axis("dataset")
    return Results.of(summary.merge(table.to_xarray()).assign_attrs(study="invented"))
