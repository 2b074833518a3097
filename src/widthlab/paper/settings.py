"""The settings of the paper's experiments, and how a run departs from them.

They are written out, not read from the defaults, so that a changed default cannot pass for them.
"""

import json
from math import isclose
from typing import Any

import pandas as pd

_TRAINING = {
    "steps": 80_000,
    "optimiser": "adam",
    "schedule": "constant",
    "parametrisation": "paper",
    "activation": "selu",
    "normalise": False,
    "basis": None,
    "modes": 16,
    "padding": 0,
}
_DEPTHS = {"don": 3, "fno": 4}
_PROBLEMS: dict[str, dict[str, Any]] = {
    "Antiderivative": {
        **{"samples": 2000, "grid": 100, "length_scale": 0.2},
        **{"batch_size": 2000, "learning_rate": 1e-3, "points": 1},
    },
    "DiffusionReaction": {
        **{"samples": 5000, "grid": 100, "times": 100, "length_scale": 0.2},
        **{"diffusivity": 0.01, "reaction_rate": 0.01},
        **{"batch_size": 4000, "learning_rate": 3e-4, "points": 100},
    },
    "Burgers": {
        **{"samples": 2048, "grid": 256, "viscosity": 0.1},
        **{"batch_size": 800, "learning_rate": 1e-3, "points": "all"},
    },
}
MODELS, KINDS = tuple(_DEPTHS), tuple(_PROBLEMS)
WIDTHS = 10, 500


def departures(run: pd.Series, problem: pd.Series) -> list[str]:
    """The config keys whose values are not the paper's."""
    wanted = _TRAINING | _PROBLEMS[problem.kind] | {"depth": _DEPTHS[run.model]}
    if (run.model, problem.kind) == ("fno", "DiffusionReaction"):
        wanted["points"] = "all"
    constants = json.loads(problem.constants)
    found = run.training | constants | {"grid": constants["x"], "times": constants.get("t")}
    found |= {"samples": problem.training_functions, "depth": found["depth"] or wanted["depth"]}
    if problem.kind == "Burgers":
        # The paper states 0.01 and its file holds 0.1; a file's viscosity is a fitted value.
        if any(isclose(found["viscosity"], value, rel_tol=0.05) for value in (0.01, 0.1)):
            del wanted["viscosity"]
        # The paper holds nothing out of its file, and widthlab must.
        held_out = problem.validation_functions + problem.test_functions
        if problem.source != "generated" and found["samples"] + held_out == wanted["samples"]:
            del wanted["samples"]
    return [key for key, value in wanted.items() if found[key] != value]
