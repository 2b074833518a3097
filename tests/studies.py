"""Run small studies through the real `snakemake` command."""

import os
import re
import subprocess
import sys
from collections import Counter
from copy import deepcopy
from pathlib import Path

import pandas as pd
import yaml
from snakemake.utils import update_config

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
FEW = {"samples": 12, "validation_samples": 3, "test_samples": 3, "grid": 16}
TINY = {
    "models": ["don"],
    "widths": [4],
    "seeds": [0],
    "steps": 20,
    "log_every": 5,
    "problems": {"antiderivative": FEW},
}


class Study:
    """A working folder with one study, `t`, run from the checkout or from a copy at `root`."""

    def __init__(self, folder, root=ROOT, **keys):
        self.folder, self.root = Path(folder), root
        self.folder.mkdir(parents=True, exist_ok=True)
        self.out = self.folder / "results" / "t"
        self.keys = deepcopy(TINY | keys)
        self.env = {**os.environ, "PYTHONPATH": str(root / "src")}
        self.change()

    def change(self, **keys):
        update_config(self.keys, deepcopy(keys))
        config = {"study": "t", "studies": {"t": self.keys}}
        (self.folder / "t.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def command(self, *options):
        workflow = ["--snakefile", self.root / "Snakefile", "--configfile", "t.yaml"]
        return [BIN / "snakemake", *workflow, "--cores", "2", *options]

    def call(self, command, ok=True):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert (done.returncode == 0) == ok, done.stdout
        return done.stdout

    def run(self, *options, ok=True):
        return self.call(self.command(*options), ok)

    def train(self, *options, ok=True):
        """Data and training alone, which is all that many tests need."""
        return self.run("--until", "train", *options, ok=ok)

    def widthlab(self, command, *options, ok=True):
        return self.call([BIN / "widthlab", command, "--configfile", "t.yaml", *options], ok)

    def pending(self, *options):
        """How many jobs of each rule a call would run."""
        output = self.run("--dry-run", *options)
        return Counter(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))

    def runs(self):
        return sorted(self.out.glob("runs/**/*.nc"))

    def summary(self):
        return pd.read_csv(self.out / "summary.csv")
