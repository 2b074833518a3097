"""One row per run: the table that every figure and verdict is drawn from."""

import json
from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from widthlab import store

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
    parts = list(_evaluated(folder, evaluations))
    if failed:
        rows = pd.DataFrame([_NO_RESULT | run for run in failed])
        rows["training"] = [t if isinstance(t, str) else json.dumps(t) for t in rows.training]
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
    return (
        runs.join(used).reindex(columns=COLUMNS).astype({"parameters": "Int64", "steps": "Int64"})
    )


def _evaluated(folder: Path, evaluations: dict[str, list[str]]) -> Iterator[xr.Dataset]:
    for variant, files in evaluations.items():
        for file in files:
            with store.opened(folder / file, "evaluation") as stored:
                part = stored.drop_dims(set(stored.dims) - _PER_RUN).load()
            labels = {"variant": variant, "evaluation": file, "log": ""}
            yield part.assign({k: ("run", [v] * part.sizes["run"]) for k, v in labels.items()})
