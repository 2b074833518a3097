import json

import pandas as pd
import pytest
from report.summaries import results, seeds

from widthlab import store
from widthlab.data.build import make_data
from widthlab.evaluation.baselines import baselines
from widthlab.paper.claims import judge_claims
from widthlab.paper.settings import departures
from widthlab.studies.planning import plan_study
from widthlab.training.settings import Run

YES, NO, OPEN, NOT_RUN = "reproduced", "not reproduced", "cannot tell", "not run"
LOWER = "DON on antiderivative: wider reaches a lower"


def row(words, *groups, **facts):
    table = judge_claims(results(*groups, **facts))
    (found,) = table[table.Claim.str.contains(words, regex=False)].itertuples()
    return found


def test_results_that_match_the_paper_reproduce_every_claim():
    widest = {
        "don": {"antiderivative": 1e-12, "diffusion_reaction": 1e-4, "burgers": 1e-3},
        "fno": {"antiderivative": 1e-5, "diffusion_reaction": 1e-7, "burgers": 1e-6},
    }
    groups = []
    for model, losses in widest.items():
        for problem, loss in losses.items():
            cell, pace = {"model": model, "problem": problem}, {"don": 4000, "fno": 1000}[model]
            groups += [seeds(10, 1e-2, 0.1, pace=8000, **cell)]
            groups += [seeds(500, loss, 0.005, pace=pace, **cell)]
    assert judge_claims(results(*groups)).Verdict.tolist() == [YES] * 26


def test_results_on_which_width_has_no_effect_reproduce_none():
    problems = ("antiderivative", "diffusion_reaction", "burgers")
    cells = [{"model": m, "problem": p} for m in ("don", "fno") for p in problems]
    groups = [
        seeds(width, 1e-2, scatter=(0.99, 1, 1.01), **cell) for cell in cells for width in (10, 500)
    ]
    assert judge_claims(results(*groups)).Verdict.tolist() == [NO] * 26


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 79_000},
        {"batch_size": 100},
        {"learning_rate": 2e-3},
        {"parametrisation": "mup"},
        {"schedule": "cosine"},
        {"points": "all"},
        {"depth": 4},
        {"frequencies": 32},
        {"loss": "relative"},
        {"weight_decay": 0.1},
        {"warmup": 0.05},
        {"a_key_of_the_future": None},
    ],
    ids=str,
)
def test_other_training_settings_are_not_run_but_still_measured(change):
    found = row(LOWER, seeds(10, 1e-2, **change), seeds(50, 1e-3, **change))
    assert found.Verdict == NOT_RUN
    assert found.Runs == f"m = 10, 50; seeds 0, 1, 2. Needs the paper's {next(iter(change))}."
    assert "10⁻³ (9.7×10⁻⁴ to 10⁻³) at m = 50" in found.Measured


def test_the_default_settings_count_as_the_papers(tmp_path):
    problems = {"antiderivative": {}, "diffusion_reaction": {}, "burgers": {"source": "generate"}}
    config = {"study": "t", "device": "cpu", "studies": {"t": {"problems": problems}}}
    jobs, facts = plan_study(config).plan.jobs, {}
    for name, job in jobs["data"].items():
        problem, settings = job.settings["problem"], job.settings["settings"]
        few = {"samples": 4, "validation_samples": 0, "test_samples": 1}
        store.write(make_data(problem, settings | few), tmp_path / name, "data")
        found = {key: value.item() for key, value in baselines(tmp_path / name).items()}
        found["training_functions"] = job.context["sizes"]["samples"]
        facts[name.split("-")[0]] = pd.Series(found)
    runs = [job.settings for job in jobs["train"].values()]
    runs = [pd.Series(run | {"training": Run(**run).acting}) for run in runs]
    assert [departures(run, facts[run.problem]) for run in runs] == [[]] * 90


def test_other_sizes_are_not_run():
    groups = seeds(10, 1e-2), seeds(50, 1e-3)
    assert row(LOWER, *groups).Verdict == YES
    assert "samples" in row(LOWER, *groups, training_functions=400).Runs
    assert "grid" in row(LOWER, *groups, constants=json.dumps({"x": 32, "length_scale": 0.2})).Runs


@pytest.mark.parametrize(("source", "verdict"), [("file b.mat", YES), ("generated", NOT_RUN)])
def test_the_burgers_file_counts_although_functions_are_held_out_of_it(source, verdict):
    groups = seeds(10, 1e-2, problem="burgers"), seeds(50, 1e-3, problem="burgers")
    words = "DON on Burgers: wider reaches"
    assert row(words, *groups, training_functions=1648, source=source).Verdict == verdict


@pytest.mark.parametrize("widths", [[10], [2, 4], [4, 10], [500, 1000]], ids=str)
def test_a_claim_about_width_needs_two_of_the_papers(widths):
    assert row(LOWER, *(seeds(width, 1 / width) for width in widths)).Verdict == NOT_RUN


@pytest.mark.parametrize(
    ("width", "loss", "verdict"),
    [
        (200, 9e-12, YES),
        (200, 2e-11, NO),
        (200, 5e-14, NO),
        (200, 1e-11, OPEN),
        (100, 1e-12, NOT_RUN),
    ],
)
def test_an_absolute_loss_needs_a_wide_network_and_the_right_magnitude(width, loss, verdict):
    assert row("around 10⁻¹²", seeds(width, loss)).Verdict == verdict


def test_a_lower_loss_reached_more_slowly_is_not_faster():
    groups = seeds(10, 1e-2, pace=1000), seeds(50, 1e-3, pace=5000)
    assert row(LOWER, *groups).Verdict == YES
    assert row("DON on antiderivative: wider converges", *groups).Verdict == NO


@pytest.mark.parametrize("status", ["diverged", "collapsed", "failed"])
def test_a_run_that_is_not_ok_carries_no_verdict(status):
    table = judge_claims(results(seeds(10, 1e-2), seeds(200, 1e-3, scatter=(1, 1, status))))
    judged = table[table.Verdict != NOT_RUN]
    assert judged.Verdict.tolist() == [OPEN] * 5
    assert judged.Runs.str.endswith(f"since 1 of 3 runs {status} at m = 200.").all()


@pytest.mark.parametrize(
    ("gap", "scatter", "verdict"),
    [
        (0.999, (1,), "not indicated"),
        (0.1, (1,), "indicated"),
        (0.999, (1, 1.0001, 0.9999), NO),
        (0.7, (0.8, 1, 1.25), OPEN),
        (0.7, (0.8, 1, 1.25) * 3, YES),
    ],
)
def test_a_verdict_takes_an_interval_which_narrows_with_seeds(gap, scatter, verdict):
    found = row(LOWER, seeds(10, 1e-2, scatter=scatter), seeds(50, gap * 1e-2, scatter=scatter))
    assert found.Verdict == verdict
    assert f"ratio {gap} ({'95% interval' if scatter[1:] else 'one seed'}" in found.Measured


def test_one_seed_reproduces_no_claim():
    groups = seeds(10, 1e-2, scatter=[1]), seeds(500, 1e-12, 0.005, scatter=[1], pace=500)
    assert set(judge_claims(results(*groups)).Verdict) == {"indicated", NOT_RUN}


def test_gains_are_compared_over_the_same_widths_only():
    don = [seeds(m, 1 / m, problem="burgers") for m in (10, 50)]
    fno = [seeds(m, 1 / m, problem="burgers", model="fno") for m in (10, 500)]
    assert row("lowers the loss more for the FNO on Burgers", *don, *fno).Verdict == NOT_RUN


def test_harmless_settings_do_not_depart():
    keys = {"log_every": 7, "threads": 2, "curvature_steps": [0], "precision": "fp32"}
    assert row(LOWER, seeds(10, 1e-2, **keys), seeds(50, 1e-3, **keys)).Verdict == YES


def test_the_variant_with_the_papers_settings_is_judged():
    decayed = [seeds(m, 1 / m, variant="decayed", schedule="cosine") for m in (10, 50)]
    found = row(LOWER, *decayed, *(seeds(m, 1e-3, variant="as_written") for m in (10, 50)))
    assert (found.Verdict, found.Runs) == (NO, "m = 10, 50; seeds 0, 1, 2; variant as_written.")


def test_a_problem_is_known_by_its_equation_and_an_absent_one_is_not_run():
    assert row(LOWER, seeds(10, 1e-2), seeds(50, 1e-3), equation="OwnFile").Verdict == NOT_RUN
