"""The report's tables, as text."""

import json

import pandas as pd

from widthlab.reporting.results import Results
from widthlab.reporting.wording import (
    MEASURES,
    listed,
    mishaps,
    model_title,
    over_seeds,
    percent,
    plain,
)
from widthlab.studies.width.figures.curvature import QUANTITIES

_CELL = ["problem", "model", "variant"]


def measurements(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        _names(results, runs.iloc[0])
        | {
            "m": runs.width.iloc[0],
            "Parameters": _whole(runs.parameters.max()),
            "Seconds": plain(runs.seconds.median()),
        }
        | {name.capitalize(): over_seeds(runs, m, write) for m, (name, write) in MEASURES.items()}
        | {"Relative L2 test error": over_seeds(runs, "test_rel_l2", percent)}
        | {"Notes": mishaps(runs).replace(f" at m = {runs.width.iloc[0]}", "")}
        for _, runs in results.runs.groupby([*_CELL, "width"], sort=False)
    )


def channels(results: Results, run: pd.Series) -> pd.DataFrame:
    """One run's test errors."""
    stored = results.evaluation(run)
    titles = {"scaled_rmse": "Test error", "rel_l2": "Relative L2", "vrmse": "VRMSE"}
    errors = {title: map(percent, stored[f"channel_{n}"].values) for n, title in titles.items()}
    return pd.DataFrame({"Channel": stored.channel.values, **errors})


def not_ok(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        _names(results, run)
        | {"m": run.width, "Seed": run.seed, "Status": run.status, "Last step": _whole(run.steps)}
        | {"File or log": run.log if run.status == "failed" else run.file}
        for _, run in results.runs[~results.runs.ok].iterrows()
    )


def curvatures(results: Results) -> pd.DataFrame:
    """Medians over seeds, at each step that was measured."""
    rows = []
    for _, runs in results.runs.groupby([*_CELL, "width"], sort=False):
        values = {name: results.history(runs, name).median(axis=1) for name in QUANTITIES}
        rows += [
            _names(results, runs.iloc[0])
            | {"m": runs.width.iloc[0], "Step": f"{step:,}"}
            | {
                title[0].upper() + title[1:]: plain(values[name].get(step, float("nan")))
                for name, title in QUANTITIES.items()
            }
            | {"Converged": f"{converged.sum():.0f} of {converged.count()}"}
            for step, converged in results.history(runs, "hessian_converged").iterrows()
        ]
    return pd.DataFrame(rows)


def data(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Problem": name,
            "Source": problem.source,
            "Training, validation, test functions": ", ".join(
                str(problem[f"{part}_functions"]) for part in ("training", "validation", "test")
            ),
            "Sizes and constants": listed(
                f"{key} {value:g}" for key, value in json.loads(problem.constants).items()
            ),
            "Mean predictor": percent(problem.mean_scaled_rmse),
            "Least squares": percent(problem.linear_scaled_rmse),
            "Hash": problem.digest,
        }
        for name, problem in results.problems.iterrows()
    )


def checks(results: Results) -> dict[str, list[str]]:
    """The data check's findings, for the problems that have any."""
    findings = results.problems.checks.map(json.loads)
    return {name: found for name, found in findings.items() if found}


def training(results: Results) -> tuple[str, pd.DataFrame]:
    """The training keys that all runs share, and a table of the others."""
    cells = results.runs.drop_duplicates(_CELL)
    keys = pd.DataFrame(
        [{k: json.dumps(v).strip('"') for k, v in t.items()} for t in cells.training]
    )
    same = keys.nunique(dropna=False) == 1
    names = pd.DataFrame(_names(results, run) for _, run in cells.iterrows())
    shared = listed(f"{key}: {value}" for key, value in keys.iloc[0][same].items())
    return shared, pd.DataFrame() if same.all() else names.join(keys.loc[:, ~same].fillna(""))


def _whole(count: float) -> str:
    return "none" if pd.isna(count) else f"{count:,.0f}"


def _names(results: Results, run: pd.Series) -> dict[str, object]:
    names = {"Problem": results.title(run.problem), "Model": model_title(run.model)}
    return {**names, **({"Variant": run.variant} if results.has_variants else {})}
