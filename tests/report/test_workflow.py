"""Figures and the report through the real workflow."""

import json
import re
import shutil
import zipfile

import pytest
from studies import FEW, ROOT, TINY, Study

from widthlab import store
from widthlab.studies.planning import plan_study
from widthlab.studies.width.figures.drawing import draw_figures
from widthlab.studies.width.report.write import write_report


def planned(**keys):
    return plan_study({"study": "t", "device": "cpu", "studies": {"t": TINY | keys}}).plan


def figure_names(**keys):
    return sorted(planned(**keys).jobs["figures"]["figures"].settings["figures"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    for part in ("src", "workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / part, root / part)
    shutil.copy(ROOT / "Snakefile", root)
    study = Study(tmp_path_factory.mktemp("study"), root, curvature_steps=[0, 20])
    study.printed = study.run()
    return study


def test_the_terminal_ends_with_the_answer_of_the_table(study):
    (row,) = store.read_csv(study.out / "answer.csv").itertuples()
    assert f"DON: cannot tell what width does, since {row.wider_doubt}" in study.printed


def test_the_papers_models_and_problems_give_its_ten_figures():
    problems = {"antiderivative": FEW, "diffusion-reaction": FEW, "Burgers": {"source": "generate"}}
    names = figure_names(models=["don", "fno"], problems=problems)
    assert [name[:5] for name in names if name[0] == "f"] == [f"fig{n:02}" for n in range(1, 11)]


def test_other_problems_and_later_variants_get_plain_names():
    variants = {"z": {}, "a": {"learning_rate": 0.1}}
    plan = planned(problems={"cosines": {"validation_samples": 2}}, variants=variants)
    figures = plan.jobs["figures"]["figures"].settings["figures"]
    assert figures["fig01_don_loss"]["runs"]["variant"] == "z"
    assert sorted(figures)[2:] == [
        *("rates_don_cosines", "solution_don_cosines", "solution_don_cosines_a"),
        *("variants_don_cosines", "width_cosines"),
    ]
    assert plan.folder / "claims.md" not in plan.targets()


def test_the_page_stands_alone_and_answers_first(study):
    page = (study.out / "report.html").read_text()
    assert all(
        link[:5] == "data:" or link[0] == "#" for link in re.findall(r'(?:src|href)="(.+?)"', page)
    )
    assert page.index("Cannot tell") < page.index("<img")
    assert "outside the assumptions" in page
    assert (study.out / "claims.md").read_text().count("| not run |") == 26


def test_a_second_call_runs_nothing_and_new_plotting_code_only_redraws(study):
    assert not study.pending()
    style = study.root / "src/widthlab/reporting/style.py"
    original = style.read_text()
    style.write_text(original + "_FOOTER_POINTS = 8\n")
    pending = study.pending()
    style.write_text(original)
    assert set(pending) - {"stamp", "study", "all"} == {"figures", "report"}


def test_another_width_reaches_the_figures_and_the_report(study):
    study.change(widths=[4, 5])
    pending = study.pending()
    study.change(widths=[4])
    assert [pending[rule] for rule in ("train", "summary", "figures", "report")] == [1, 1, 1, 1]


def test_a_redraw_gives_the_same_bytes_and_drops_only_its_own_old_figures(study, tmp_path):
    copy = shutil.copytree(study.out, tmp_path / "t")
    figures = planned().jobs["figures"]["figures"].settings["figures"]
    (copy / "figures" / "mine.png").touch()
    del figures["fig03_don_schematic"]
    draw_figures(copy / "summary.nc", figures)
    files = {file.name: file for file in (copy / "figures").glob("[!.]*")}
    assert set(files) == {"mine.png", *(f"{n}.{kind}" for n in figures for kind in ("png", "pdf"))}
    for name in set(files) - {"mine.png"}:
        assert files[name].read_bytes() == (study.out / "figures" / name).read_bytes(), name


def test_text_from_a_users_files_stays_text(study, tmp_path):
    copy, odd = shutil.copytree(study.out, tmp_path / "t"), r"<i>$\oops{$ & co"
    summary = store.read(copy / "summary.nc", "summary")
    summary = summary.assign(source=("dataset", [odd]), checks=("dataset", [json.dumps([odd])]))
    store.write(summary, copy / "summary.nc", "summary")
    write_report(copy / "summary.nc", **planned().jobs["report"]["report"].settings)
    page = (copy / "report.html").read_text()
    assert "<i>$" not in page
    assert page.count(r"&lt;i&gt;$\oops{$ &amp; co") == 2


def test_snakemakes_own_report_has_the_figures_and_their_captions(study):
    study.run("--report", "all.zip")
    with zipfile.ZipFile(study.folder / "all.zip") as archive:
        names, page = archive.namelist(), archive.read("all/report.html").decode()
    assert any(name.endswith("fig05_don_antiderivative.png") for name in names)
    assert "The deep operator network" in page
