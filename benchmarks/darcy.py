"""Held-out error on neuraloperator's small Darcy set: its own example against widthlab's FNO.

Both take 640 steps of 32 of the 1,000 training functions at width 32. neuraloperator keeps the
settings of its example `plot_FNO_darcy.py`, and widthlab those that `widthlab inspect` proposes.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from neuralop import H1Loss
from neuralop.models import FNO
from neuralop.training import AdamW

from widthlab.cli.inspect import inspect

EPOCHS, BATCH, STEPS, WIDTH, SEEDS = 20, 32, 640, 32, [0, 1, 2]


def theirs(folder, seed):
    train, test = (
        {
            name: values.float()[:, None]
            for name, values in torch.load(file, weights_only=True).items()
        }
        for file in (folder / "darcy_train_16.pt", folder / "darcy_test_16.pt")
    )
    mean, spread = train["y"].mean(), train["y"].std()
    torch.manual_seed(seed)
    model = FNO(n_modes=(16, 16), in_channels=1, out_channels=1, hidden_channels=WIDTH)
    optimiser = AdamW(model.parameters(), lr=8e-3, weight_decay=1e-4)
    schedule, loss = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, T_max=30), H1Loss(d=2)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(train["x"])).split(BATCH):
            optimiser.zero_grad()
            loss(model(train["x"][rows]), (train["y"][rows] - mean) / spread).backward()
            optimiser.step()
        schedule.step()
    with torch.no_grad():
        misfit = model(test["x"]) * spread + mean - test["y"]
    return float((misfit.flatten(1).norm(dim=1) / test["y"].flatten(1).norm(dim=1)).mean())


def ours(folder):
    config = yaml.safe_load(inspect([folder / "darcy_train_16.pt"]))
    study = config["studies"][config["study"]]
    study.update(models=["fno"], widths=[WIDTH], seeds=SEEDS, steps=STEPS, batch_size=BATCH)
    study["problems"][config["study"]]["validation_samples"] = 0
    with tempfile.TemporaryDirectory() as work:
        Path(work, "darcy.yaml").write_text(yaml.safe_dump(config))
        command = [Path(sys.executable).with_name("widthlab"), "run", "--configfile", "darcy.yaml"]
        subprocess.run(command, cwd=work, check=True, capture_output=True)
        return pd.read_csv(Path(work, "results", config["study"], "summary.csv")).test_rel_l2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds darcy_train_16.pt and darcy_test_16.pt")
    folder = parser.parse_args().folder
    for name, errors in (
        ("widthlab", ours(folder)),
        ("neuraloperator", [theirs(folder, seed) for seed in SEEDS]),
    ):
        print(f"{name}: median {np.median(errors):.2%}; seeds", *(f"{e:.2%}" for e in errors))
