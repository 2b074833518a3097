"""Run a planned study's own scripts in this process, which spares each job the start of Python."""

import runpy
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from widthlab.engine.jobs import command
from widthlab.studies.planning import plan_study

TABLES = ("data", "train", "evaluate", "baselines", "summary")
X = np.linspace(0, 1, 32)


def smooth(rng, count):
    k = np.arange(1, 9)
    return (rng.standard_normal((count, len(k))) / k) @ np.sin(np.pi * k[:, None] * X)


def response(u):
    return np.cumsum(u, 1) / u.shape[1] + 0.2 * u**2


def own_data(folder, u, s, test=None):
    """The `problems` of a study on these arrays, with `test` as another pair."""
    folder, problem = Path(mkdtemp(dir=folder)), {}
    for key, pair in {"file": (u, s), "test_file": test}.items():
        if pair:
            np.savez(folder / key, input=pair[0], output=pair[1])
            problem[key] = str(folder / f"{key}.npz")
    problem["output_axes"] = ["sample", "x", "channel"][: s.ndim]
    return {"p": problem | {"input_axes": ["sample", "x", "channel"][: u.ndim]}}


def run_study(folder, rules=TABLES, fails=lambda run: False, **keys):
    """Return the study's folder. Runs for which `fails` is true count as failed."""
    folder = Path(mkdtemp(dir=folder))
    config = {"study": "t", "device": "cpu", "results": folder, "studies": {"t": keys}}
    with chdir(folder):
        runs = plan_study(config).plan.jobs["train"]
        plan = plan_study(config, failed=[name for name in runs if fails(runs[name].settings)]).plan
        saved = plan.save()
        for rule in rules:
            for name in plan.of_rule(rule).keys() - plan.failed:
                with patch.object(sys, "argv", command(saved, rule, name)[1:]):
                    runpy.run_path(sys.argv[0])
    torch.set_flush_denormal(False)  # training turns it on, and Hypothesis will not work under it
    return plan.folder


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype={"channel": str})
