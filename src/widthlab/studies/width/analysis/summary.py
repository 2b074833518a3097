"""One row per run: the table that every figure and verdict is drawn from."""

from pathlib import Path

import pandas as pd
import xarray as xr

from widthlab import store

COLUMNS = [
    *("variant", "model", "problem", "width", "seed", "status", "parameters", "steps"),
    *("train_loss", "tail_loss", "min_loss", "test_rel_l2", "seconds"),
    *("validation_rel_l2", "file"),
]
_PER_RUN = {"run", "step", "curvature_step"}


def summarise(
    folder: Path, study: str, evaluations: dict[str, list[str]], baselines: dict[str, str]
) -> xr.Dataset:
    """Join each variant's evaluations, and each problem's baselines, from files below `folder`."""
    parts = []
    for variant, files in evaluations.items():
        for file in files:
            with store.opened(folder / file, "evaluation") as stored:
                part = stored.drop_dims(set(stored.dims) - _PER_RUN).load()
            labels = {"variant": variant, "evaluation": file}
            parts.append(
                part.assign({k: ("run", [v] * part.sizes["run"]) for k, v in labels.items()})
            )
    runs = xr.concat(
        parts, "run", data_vars="all", coords="minimal", join="outer", combine_attrs="drop"
    )
    problems = xr.concat(
        [store.read(folder / file, "baselines") for file in baselines.values()],
        pd.Index(list(baselines), name="dataset", dtype=object),
        data_vars="all",
        combine_attrs="drop",
    )
    return runs.merge(problems).assign_attrs(study=study)


def table(summary: xr.Dataset) -> pd.DataFrame:
    """The summary's columns of single values, one row per run."""
    return summary[COLUMNS].to_dataframe().reset_index(drop=True)
