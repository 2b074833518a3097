"""A width study's three tables, beside its summary."""

from pathlib import Path
from typing import Any

import xarray as xr

from widthlab import store
from widthlab.reporting.results import Results
from widthlab.studies.width.analysis.answer import answer_table
from widthlab.studies.width.analysis.summary import errors_table, summarise, table


def write_tables(folder: Path, **settings: Any) -> xr.Dataset:
    """Write summary.csv, errors.csv and answer.csv. Takes and returns what `summarise` does."""
    summary = summarise(folder, **settings)
    store.write_csv(table(summary), folder / "summary.csv")
    store.write_csv(errors_table(folder, settings["evaluations"]), folder / "errors.csv")
    store.write_csv(answer_table(Results.of(summary, folder)), folder / "answer.csv")
    return summary
