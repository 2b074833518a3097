"""Whole studies through the real command."""

import re
import shutil

import pytest
import xarray as xr
from studies import BIN, FEW, ROOT, Study

import widthlab


def test_all_ten_figures_with_the_same_bytes_whatever_the_cores_and_the_path(tmp_path):
    problems = {
        "antiderivative": FEW,
        "diffusion_reaction": FEW | {"times": 4},
        "burgers": FEW | {"source": "generate"},
    }
    plain = Study(tmp_path / "plain", models=["don", "fno"], problems=problems)
    plain.run("--resources", "gpu=1")
    awkward = Study(tmp_path / 'it\'s "übel" $HOME', models=["don", "fno"], problems=problems)
    results = "mes résultats; 'x' \"y\" $(z)"
    awkward.run("--cores", "1", "--config", f"results={results}")
    awkward.out = awkward.folder / results / "t"

    names = sorted(file.name for file in (plain.out / "figures").glob("fig[01]*"))
    assert [name[:5] + name[-4:] for name in names] == [
        f"fig{number:02}.{suffix}" for number in range(1, 11) for suffix in ("pdf", "png")
    ]
    for file in (plain.out / "figures").iterdir():
        assert file.read_bytes() == (awkward.out / "figures" / file.name).read_bytes(), file.name
    assert plain.summary().drop(columns="seconds").equals(awkward.summary().drop(columns="seconds"))

    data = xr.load_dataset(plain.out / "data" / "diffusion_reaction.nc")
    assert data.s.dims == ("sample", "t", "x")
    assert widthlab.load(plain.runs()[-1])(data.u).shape == data.s.shape
    run = xr.load_dataset(plain.runs()[0])
    assert {"settings", "seed", "versions", "device", "precision", "fingerprint"} <= set(run.attrs)
    assert all(xr.load_dataset(f).attrs["format_version"] == 2 for f in plain.out.rglob("*.nc"))


def test_a_run_whose_loss_becomes_nan_stays_visible_and_the_study_goes_on(tmp_path):
    variants = {"wild": {"optimiser": "gd", "learning_rate": 1e6}, "tame": {"learning_rate": 0.03}}
    study = Study(tmp_path, variants=variants, points="all", steps=100)
    study.run()
    table = study.summary().set_index("variant")
    assert table.status.to_dict() == {"wild": "diverged", "tame": "ok"}
    assert table.steps["wild"] < 100
    assert "diverged" in (study.out / "report.html").read_text()
    assert "1 diverged" in study.widthlab("status")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["study=papr"], "did you mean paper?"),
        (["studies={t: {stepz: 3}}"], "studies.t.stepz is not a known key"),
        (["studies={t: {steps: -3}}"], "studies.t.steps = '-3'"),
    ],
)
def test_bad_settings_stop_the_run_before_any_job(tmp_path, options, message):
    output = Study(tmp_path).run("--config", *options, ok=False)
    assert message in output
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_the_papers_study_plans_ninety_runs(tmp_path):
    pending = Study(tmp_path).pending("--config", "study=paper")
    assert (pending["train"], pending["data"], pending["download"]) == (90, 3, 1)


def test_own_model_and_equation_and_their_code_counts(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    study = Study(tmp_path)
    smaller = "studies={own_code: {widths: [32], seeds: [0], steps: 300}}"
    options = ["--configfile", "examples/own_code.yaml", "--config", smaller]
    study.run("results/own_code/summary.csv", *options)
    summary = xr.load_dataset(tmp_path / "results" / "own_code" / "summary.nc")
    assert list(summary.model) == ["fno", "residual"]
    assert (summary.test_rel_l2 < 0.3 * summary.mean_rel_l2).all()

    def after_editing(name, old, new):
        file = tmp_path / "examples" / name
        file.write_text(file.read_text().replace(old, new))
        pending = study.pending(*options)
        return pending["data"], pending["train"]

    assert after_editing("residual_mlp.py", "GELU", "Tanh") == (0, 1)
    assert after_editing("heat.py", "arange(1, 9)", "arange(1, 8)") == (1, 2)


def test_the_tutorials_commands(tmp_path):
    study = Study(tmp_path)
    study.env["PATH"] = f"{BIN}:{study.env['PATH']}"
    page = (ROOT / "docs" / "tutorial.md").read_text()
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        printed = study.call(["bash", "-ec", code] if language == "sh" else ["python", "-c", code])
    assert float(re.search(r"error ([\d.]+)%", printed)[1]) < 20
    assert len(list(tmp_path.glob("results/*/report.html"))) == 1
