"""A small theory study through Snakemake, and its figures on studies that lack something."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from widthlab import store
from widthlab.studies.theory.analysis.slopes import fit_slopes
from widthlab.studies.theory.analysis.table import by_point, read_table
from widthlab.studies.theory.figures import FIGURES
from widthlab.studies.theory.figures.draw import draw
from widthlab.studies.theory.report import write_report

STUDY = {
    "kind": "theory",
    "widths": [16],
    "seeds": [0],
    "settings": {"a": {"activation": "softplus"}, "b": {"activation": "tanh", "dft": "literal"}},
    "descent": {"checkpoints": [5]},
}


def snakemake(folder, *options):
    snakefile = Path(__file__).parents[2] / "Snakefile"
    command = [sys.executable, "-m", "snakemake", "-s", snakefile, "-c1", *options]
    done = subprocess.run(
        [*command, "--configfile", "mine.yaml"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theory")
    (folder / "mine.yaml").write_text(yaml.safe_dump({"device": "cpu", "studies": {"t": STUDY}}))
    snakemake(folder)
    return folder / "results" / "t"


def test_a_study_gives_its_table_figures_and_report_once(results):
    table = pd.read_csv(results / "theory.csv")
    first = "model activation first_layer dft width seed step quantity value"
    assert list(table)[:9] == first.split()
    assert table.converged.all()
    assert table.groupby(["model", "dft"]).step.max().tolist() == [5, 0, 5]
    page = (results / "report.html").read_text()
    assert page.count("data:image/png") == len(list(results.glob("figures/*.pdf"))) == len(FIGURES)
    assert page.index("Lemma 7") < page.index('<h2 id="checks">') < page.index("Proposition 3")
    assert "Nothing to be done" in snakemake(results.parents[1], "--dry-run")


@pytest.mark.parametrize("name", ["scaling_fno", "contraction"])
def test_a_figure_survives_when_no_iteration_converged(results, tmp_path, name):
    table = read_table(results)
    table["converged"] = table.quantity.isin(["loss", "decrease", "mean_gradient_sq"])
    table["problem"] = "None"  # which pandas would read as missing
    table = table[~table.quantity.str.startswith("promised")]
    store.write_csv(table, tmp_path / "theory.csv")
    store.write_csv(fit_slopes(by_point(table)), tmp_path / "theory_slopes.csv")
    draw(
        tmp_path,
        [tmp_path / "a.png"],
        f"widthlab.studies.theory.figures.{FIGURES[name].function}",
        "t",
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_figures_that_the_study_no_longer_has_are_deleted(results, tmp_path):
    copy = shutil.copytree(results, tmp_path / "t")
    measured = next(copy.glob("curvature/**/*.nc"))
    write_report(copy / "report.html", "t", {"problems": {}}, {"slopes": ""}, measured)
    assert {file.stem for file in copy.glob("figures/[!.]*")} == {"theory_slopes"}
