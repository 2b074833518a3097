"""answer.csv in the words with which a study ends."""

from pathlib import Path

import pandas as pd

from widthlab import store
from widthlab.reporting.wording import model_title, percent

_WIDER = {
    "lower": "wider lowered the error",
    "higher": "wider raised the error",
    "no change": "wider did not change the error",
}


def closing_lines(folder: Path) -> list[str]:
    """A line for each problem, and one for each of its models."""
    lines = []
    for problem, rows in store.read_csv(folder / "answer.csv").groupby("problem", sort=False):
        first = rows.iloc[0]
        contest = len(rows) > 1 and pd.notna(first.best)
        verb = "is best" if pd.isna(first.best_doubt) else f"may be best, but {first.best_doubt}"
        lines.append(f"{problem}: {model_title(first.best)} {verb}." if contest else f"{problem}:")
        lines += [f"  {model_title(row.model)}: {_verdict(row)}." for _, row in rows.iterrows()]
    return lines


def _verdict(row: pd.Series) -> str:
    wider = _WIDER.get(row.wider, f"cannot tell what width does, since {row.wider_doubt}")
    if pd.isna(row.width):
        return wider
    verb = "use" if pd.isna(row.width_doubt) else "the likeliest choice is"
    return (
        f"{wider}; {verb} m = {row.width:.0f}, with a test error of {percent(row.test_scaled_rmse)}"
    )
