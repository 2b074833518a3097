"""One row per run: the table that every figure and verdict is drawn from."""

import json
from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from widthlab import store
from widthlab.evaluation.errors import ERRORS

RUN = ["variant", "model", "problem", "width", "seed"]
COLUMNS = [
    *(*RUN, "status", "parameters", "steps", "train_loss", "tail_loss", "min_loss"),
    *("test_rel_l2", "seconds", "validation_rel_l2", "file"),
    *("learning_rate", "optimiser", "weight_decay"),
    *("train_rel_l2", "validation_scaled_rmse", "test_scaled_rmse", "log"),
]
_PER_RUN = {"run", "step", "curvature_step"}
_FROM_TRAINING = ["learning_rate", "optimiser", "weight_decay"]
_NO_RESULT = {name: nan for name in COLUMNS if name not in _FROM_TRAINING} | {
    "status": "failed",
    **dict.fromkeys(("file", "evaluation", "device", "precision", "versions"), ""),
}


def summarise(
    folder: Path,
    study: str,
    evaluations: dict[str, list[str]],
    baselines: dict[str, str],
    failed: Sequence[dict[str, Any]] = (),
) -> xr.Dataset:
    """Join each variant's evaluations, and each problem's baselines, from files below `folder`.

    Each of `failed` is a run without a result: the keys of RUN, its `training` and its `log`.
    """
    parts = []
    for variant, stored, file in _opened(folder, evaluations):
        part = stored.drop_dims(set(stored.dims) - _PER_RUN).load()
        labels = {"variant": variant, "evaluation": file, "log": ""}
        parts.append(part.assign({k: ("run", [v] * part.sizes["run"]) for k, v in labels.items()}))
    if failed:
        rows = pd.DataFrame([_NO_RESULT | run for run in failed])
        rows["training"] = rows.training.map(json.dumps)
        parts.append(xr.Dataset({name: ("run", rows[name].tolist()) for name in rows}))
    runs = xr.concat(
        parts, "run", data_vars="all", coords="minimal", join="outer", combine_attrs="drop"
    )
    keys = runs[RUN].to_dataframe()
    keys["variant"] = pd.Categorical(keys.variant, dict.fromkeys([*evaluations, *keys.variant]))
    problems = xr.concat(
        [store.read(folder / file, "baselines") for file in baselines.values()],
        pd.Index(list(baselines), name="dataset", dtype=object),
        data_vars="all",
        combine_attrs="drop",
    )
    return runs.isel(run=keys.sort_values(RUN).index).merge(problems).assign_attrs(study=study)


def table(summary: xr.Dataset) -> pd.DataFrame:
    """summary.csv: the columns of single values, one row per run."""
    runs = summary.drop_dims(set(summary.dims) - {"run"}).to_dataframe()
    used = pd.DataFrame(list(runs.training.map(json.loads)), columns=_FROM_TRAINING)
    return runs.join(used)[COLUMNS].astype({"parameters": "Int64", "steps": "Int64"})


def errors_table(folder: Path, evaluations: dict[str, list[str]]) -> pd.DataFrame:
    """errors.csv: test errors by run, channel and time."""
    columns, parts = [*RUN, "channel", "t", *ERRORS], []
    for variant, stored, _ in _opened(folder, evaluations):
        times = stored.t.values if "t" in stored else [nan]
        errors = stored[[*RUN[1:], *ERRORS]].assign_coords(time=times)
        rows = errors.to_dataframe(["run", "channel", "time"]).reset_index()
        parts.append(rows.assign(variant=variant, t=rows.time)[columns])
    rows = pd.concat(parts) if parts else pd.DataFrame(columns=columns)
    # A file names its own channels, and a spreadsheet would run a name that starts like this.
    return rows.assign(channel=rows.channel.str.replace(r"^(?=\s*[-+=@])", "'", regex=True))


def _opened(
    folder: Path, evaluations: dict[str, list[str]]
) -> Iterator[tuple[str, xr.Dataset, str]]:
    for variant, files in evaluations.items():
        for file in files:
            with store.opened(folder / file, "evaluation") as stored:
                yield variant, stored, file
