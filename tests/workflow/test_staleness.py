"""Exactly the stale steps run again. Each case changes a copy of one finished study."""

import os
import re
import shutil
import time

import numpy as np
import pytest
import xarray as xr
from studies import FEW, ROOT, Study

KEYS = {
    "models": ["don", "fno"],
    "learning_rate": 0.001,
    "problems": {
        "burgers": {"source": "generate", **FEW},
        "mine": {"file": "mine.npz", "input": "u", "output": "s"},
    },
}
EXPENSIVE = {"data", "train"}


def save_data(file, seed):
    u = np.random.default_rng(seed).standard_normal((30, 8)).cumsum(1)
    np.savez(file, u=u, s=u.cumsum(1))


def study_in(folder):
    return Study(folder / "work", folder / "code", **KEYS)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    for name in ("src", "workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / name, folder / "code" / name)
    shutil.copy(ROOT / "Snakefile", folder / "code")
    study = study_in(folder)
    save_data(study.folder / "mine.npz", 0)
    study.run()
    return folder


@pytest.fixture
def study(finished, tmp_path):
    shutil.copytree(finished, tmp_path, symlinks=True, dirs_exist_ok=True)
    return study_in(tmp_path)


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


def stale(study):
    """The data sets and the runs that a call would make, and all the rules that it would run."""
    output = study.run("--dry-run")
    data = re.findall(r"output: results/t/data/versions/(\w+)-", output)
    runs = re.findall(r"output: results/t/runs/(\w+/\w+/width\d+-seed\d+)", output)
    return sorted(data), sorted(runs), set(re.findall(r"^(?:local)?rule (\w+):", output, re.M))


def cells(models, problems):
    return [f"{model}/{problem}/width4-seed0" for model in models for problem in problems]


def test_a_second_call_runs_nothing(study):
    assert "Nothing to be done" in study.run()


def test_an_added_width_or_seed_runs_only_the_new_runs(study):
    study.change(widths=[4, 6], seeds=[1, 0])
    data, runs, rules = stale(study)
    assert (data, len(runs)) == ([], 12)
    assert not [run for run in runs if run.endswith("width4-seed0")]
    assert {"summary", "figures"} <= rules


def test_one_problems_learning_rate_and_back_again(study):
    before = study.summary()
    study.change(problems={"mine": {"learning_rate": 0.01}})
    assert stale(study)[:2] == ([], cells(["don", "fno"], ["mine"]))
    study.run("results/t/summary.csv")
    changed = study.summary().train_loss != before.train_loss
    assert list(changed) == list(before.problem == "mine")

    study.change(problems={"mine": {"learning_rate": 0.001}})
    assert stale(study)[:2] == ([], [])
    study.run("results/t/summary.csv")
    assert study.summary().equals(before)

    assert "Superseded" in study.widthlab("prune")
    assert len(study.runs()) == 6
    study.widthlab("prune", "--delete")
    assert [str(run.relative_to(study.out)) for run in study.runs()] == list(before.file)


@pytest.mark.parametrize(
    ("file", "old", "new", "data", "runs"),
    [
        (
            "data/equations/burgers_solver.py",
            "384",
            "512",
            ["burgers"],
            (["don", "fno"], ["burgers"]),
        ),
        ("kernels/transforms.py", "2**22", "2**21", [], (["fno"], ["burgers", "mine"])),
        ("training/optimisers/adam.py", "0.999", "0.99", [], (["don", "fno"], ["burgers", "mine"])),
    ],
)
def test_code_counts_for_the_jobs_that_import_it(study, file, old, new, data, runs):
    edit(study.root / "src" / "widthlab" / file, old, new)
    assert stale(study)[:2] == (data, cells(*runs))


def test_plotting_code_redraws_figures_only(study):
    with (study.root / "src" / "widthlab" / "reporting" / "style.py").open("a") as file:
        file.write("\nCHANGED = True\n")
    rules = stale(study)[2]
    assert "figures" in rules
    assert not rules & (EXPENSIVE | {"evaluate", "summary"})


def test_prose_spelling_order_and_file_times_cost_no_data_and_no_training(study):
    source = study.root / "src" / "widthlab"
    edit(source / "models" / "fno" / "network.py", "A linear lift", "Reworded: a linear lift")
    edit(
        source / "data" / "equations" / "burgers_solver.py",
        "import numpy",
        "# A remark.\n\nimport numpy",
    )
    study.keys = dict(reversed(study.keys.items()))
    study.change(models=["FNO", "don"])
    edit(study.folder / "t.yaml", "0.001", "1e-3")
    for file in [
        *study.root.rglob("*.*"),
        *study.out.glob("data/**/*.nc"),
        study.folder / "mine.npz",
    ]:
        os.utime(file, (time.time() + 5,) * 2)
    assert not stale(study)[2] & EXPENSIVE


def test_a_fresh_clone_with_the_results_copied_in(study, tmp_path):
    clone = study_in(tmp_path / "clone")
    shutil.copytree(study.root, clone.root, copy_function=shutil.copy)
    shutil.copytree(study.out, clone.out, copy_function=shutil.copy)
    shutil.copy(study.folder / "mine.npz", clone.folder)
    assert not stale(clone)[2] & EXPENSIVE


def test_swapped_values_are_seen_without_snakemakes_records(study):
    shutil.rmtree(study.folder / ".snakemake")
    study.change(problems={"burgers": {"samples": FEW["grid"], "grid": FEW["samples"]}})
    assert stale(study)[:2] == (["burgers"], cells(["don", "fno"], ["burgers"]))


def test_a_data_file_replaced_under_the_same_name_and_time(study):
    file = study.folder / "mine.npz"
    before, old = file.stat(), xr.load_dataset(study.out / "data" / "mine.nc")
    save_data(file, 1)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert stale(study)[:2] == (["mine"], cells(["don", "fno"], ["mine"]))
    study.run("results/t/data/mine.nc")
    assert not xr.load_dataset(study.out / "data" / "mine.nc").u.equals(old.u)


def test_the_same_numbers_saved_again_are_the_same_data(study):
    with np.load(study.folder / "mine.npz") as saved:
        arrays = dict(saved)
    np.savez_compressed(study.folder / "mine.npz", **arrays, remark=[1, 2])
    assert stale(study)[:2] == ([], [])


def test_an_unused_key_a_reworded_error_and_another_losss_code_make_nothing_stale(study):
    source = study.root / "src" / "widthlab"
    edit(source / "training" / "settings.py", "    steps:", "    patience: int = 3\n    steps:")
    edit(source / "training" / "optimisers" / "optimiser.py", "A model needs", "Give it")
    edit(source / "models" / "fno" / "__init__.py", "The FNO needs", "An FNO wants")
    edit(source / "data" / "layout.py", "The data would hold", "There would be")
    edit(source / "training" / "losses" / "relative.py", "size > 0", "size > 1e-9")
    edit(source / "training" / "optimisers" / "gd.py", "value=-1", "value=-2")
    assert stale(study)[:2] == ([], [])


NEW_PARTS = {
    "training/optimisers/sign.py": """
from widthlab.training.optimisers.optimiser import Optimiser

class Sign(Optimiser):
    def update(self, gradients):
        for weight, gradient in zip(self.weights, gradients):
            weight -= self.rate * gradient.sign()
""",
    "training/losses/mae.py": """
def Mae(prediction, target, weights):
    return (prediction - target).abs().mean()
""",
    "models/conv.py": """
from torch import nn
from widthlab.models.model import Model
from widthlab.models.network import Network, picked

class Conv(Model):
    network = "widthlab.models.conv:Layers"
    kernel: int = 3

class Layers(Network):
    def __init__(self, settings, width, domain):
        super().__init__()
        self.first = nn.Conv1d(domain.input_channels, width, settings.kernel, padding="same")
        self.last = nn.Conv1d(width, domain.output_channels, 1)

    def forward(self, u, at=None):
        return picked(self.last(self.first(u).tanh()), at)
""",
}


def test_a_new_optimiser_loss_or_model_is_one_file_and_one_line(study):
    for path, code in NEW_PARTS.items():
        file = study.root / "src" / "widthlab" / path
        file.write_text(code)
        module = path.removesuffix(".py").replace("/", ".")
        line = f'    "{file.stem}": "widthlab.{module}:{file.stem.title()}",'
        edit(file.with_name("__init__.py"), " = {\n", f" = {{\n{line}\n")
        assert stale(study)[:2] == ([], [])
    study.keys["problems"].pop("burgers")
    study.change(models=["conv"], optimiser="sign", loss="mae", kernel=5, learning_rate=0.01)
    study.run()
    (file,) = study.summary().file
    run = xr.load_dataset(study.out / file)
    assert run["model.first.weight"].shape == (4, 1, 5)
    assert run.loss[-1] < run.loss[0]


def test_prune_keeps_the_last_summarys_runs_later_ones_and_files_that_are_not_its_own(study):
    finished = study.runs()
    own = [finished[0].with_name(f"notes-202401011200{suffix}") for suffix in (".nc", ".log")]
    own.append(study.out / "measured-202401011200.nc")
    for file in own:
        xr.Dataset({"a": 1}).to_netcdf(file)
        os.utime(file, (0, 0))
    study.change(models=["don"], widths=[3])
    study.train()
    before = set(study.out.rglob("*.*"))
    save_data(study.folder / "mine.npz", 1)
    study.change(widths=[5])  # as if both overlays had been forgotten
    assert "Deleted 0 files" in study.widthlab("prune", "--delete")
    assert set(study.out.rglob("*.*")) == before
