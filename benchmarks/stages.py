"""Time and peak memory of each stage of the workflow, through `widthlab run` on all cores.

First the paper's data sizes, with one step of training and without the FNO from width 200 on. Then
a small study, and the same with ten times the functions, grid points or runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

STAGES = {
    "data": ["--until", "data"],
    "training": ["--until", "train"],
    "evaluation": ["--until", "summary"],
    "figures": [],
}
PROBLEMS = {"antiderivative": {}, "diffusion_reaction": {}, "burgers": {"source": "generate"}}
PAPER = {"steps": 1, "batch_size": 8, "seeds": [0, 1, 2], "problems": PROBLEMS}


def small(samples=1000, grid=100, seeds=1):
    sizes = {"samples": samples, "test_samples": samples // 5, "grid": grid, "times": 20}
    training = {"widths": [16], "seeds": list(range(seeds)), "steps": 100, "batch_size": 100}
    return training | {"problems": {"diffusion_reaction": sizes}}


STUDIES = {
    "paper's sizes, m ≤ 100": PAPER | {"widths": [10, 50, 100]},
    "paper's sizes, DON at m ≥ 200": PAPER | {"models": ["don"], "widths": [200, 500]},
    "small": small(),
    "10 × functions": small(samples=10_000),
    "10 × grid points": small(grid=1000),
    "10 × runs": small(seeds=10),
}


def measure(study):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s.yaml").write_text(
            yaml.safe_dump({"device": "cpu", "studies": {"s": study}})
        )
        command = [Path(sys.executable).with_name("widthlab"), "run", "--configfile", "s.yaml"]
        for stage, options in STAGES.items():
            began = time.monotonic()
            process = subprocess.Popen([*command, *options, "--quiet", "all"], cwd=folder)
            _, failure, usage = os.wait4(process.pid, 0)
            if failure:
                sys.exit(f"The stage {stage} failed.")
            yield stage, f"{time.monotonic() - began:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    table = pd.DataFrame({name: dict(measure(study)) for name, study in STUDIES.items()})
    print(table.T.to_string())
