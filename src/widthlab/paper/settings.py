"""The settings of the paper's experiments, and how a run departs from them.

They are written out, not read from the defaults, so that a changed default cannot pass for them.
"""

import json
from math import isclose
from typing import Any

import pandas as pd

_HARMLESS = {"log_every", "curvature_steps", "threads", "precision", "final_rate"}
"""They change what is recorded or how fast; `final_rate` acts only if `schedule` departs."""
_TRAINING = {
    **{"steps": 80_000, "loss": "mse", "normalise": False},
    **{"optimiser": "adam", "weight_decay": 0, "schedule": "constant", "warmup": 0},
    **{"parametrisation": "paper", "activation": "selu"},
    **{"basis": None, "frequencies": 0, "modes": 16, "padding": 0},
}
_DEPTHS = {"don": 3, "fno": 4}
_EQUATIONS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Antiderivative": (
        {"samples": 2000, "grid": 100, "length_scale": 0.2},
        {"batch_size": 2000, "learning_rate": 1e-3, "points": 1},
    ),
    "DiffusionReaction": (
        {"samples": 5000, "grid": 100, "times": 100, "length_scale": 0.2}
        | {"diffusivity": 0.01, "reaction_rate": 0.01},
        {"batch_size": 4000, "learning_rate": 3e-4, "points": 100},
    ),
    "Burgers": (
        {"samples": 2048, "grid": 256, "viscosity": 0.1},
        {"batch_size": 800, "learning_rate": 1e-3, "points": "all"},
    ),
}
"""The keys of each one's data, and of its training."""
MODELS, EQUATIONS = tuple(_DEPTHS), tuple(_EQUATIONS)
WIDTHS = 10, 500


def departures(run: pd.Series, problem: pd.Series) -> list[str]:
    """The config keys whose values are not the paper's. So is any key that is not known here."""
    data, training = _EQUATIONS[problem.equation]
    wanted = _TRAINING | data | training | {"depth": _DEPTHS[run.model]}
    if (run.model, problem.equation) == ("fno", "DiffusionReaction"):
        wanted["points"] = "all"
    keys = {"x": "grid", "t": "times"}
    found = {keys.get(name, name): value for name, value in json.loads(problem.constants).items()}
    found |= run.training | {"samples": problem.training_functions}
    if problem.equation == "Burgers":
        # The paper states 0.01 and its file holds 0.1; a file's viscosity is a fitted value.
        if any(isclose(found["viscosity"], value, rel_tol=0.05) for value in (0.01, 0.1)):
            del found["viscosity"]
        # The paper holds nothing out of its file, and widthlab must.
        held_out = problem.validation_functions + problem.test_functions
        if problem.source != "generated" and found["samples"] + held_out == wanted["samples"]:
            del found["samples"]
    same = {key for key in found.keys() & wanted.keys() if found[key] == wanted[key]}
    return [key for key in found if key not in same | _HARMLESS]
