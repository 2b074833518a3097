"""All measurements of a theory study as one table."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from widthlab import store

COLUMNS = [
    *("model", "activation", "first_layer", "dft", "width", "seed", "step", "quantity", "value"),
    *("problem", "layer", "converged"),
]
CASE = ["problem", "model", "activation", "first_layer", "dft"]
"""What is fixed along one curve against width."""


def collect(paths: Iterable[Path]) -> pd.DataFrame:
    """Join the jobs' files, in the order given."""
    jobs = (store.read(path, "theory") for path in paths)
    parts = [job.to_dataframe().assign(**job.attrs)[COLUMNS] for job in jobs]
    return pd.concat(parts, ignore_index=True)


def read_table(folder: Path) -> pd.DataFrame:
    """A finished study's measurements."""
    return store.read_csv(folder / "theory.csv")


def by_point(table: pd.DataFrame) -> pd.DataFrame:
    """One row per case, width, seed and step, and one column per quantity: its worst layer.

    Whatever did not converge becomes NaN here, so nothing downstream can fit or judge it.
    """
    grouped = table.groupby([*CASE, "width", "seed", "step", "quantity"])
    values = grouped["value"].max().where(grouped["converged"].all())
    return values.unstack("quantity").rename_axis(columns=None).reset_index()


def column(rows: pd.DataFrame, quantity: str) -> pd.Series:
    """A quantity's values; all NaN if the study never measured it."""
    return rows.reindex(columns=[quantity])[quantity]
