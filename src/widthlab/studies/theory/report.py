"""The theory study's report."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from widthlab import store
from widthlab.reporting.figure_files import remove_dropped
from widthlab.reporting.page import write_page
from widthlab.studies.theory.analysis.table import CASE, read_table


def write_report(
    path: Path, study: str, config: dict[str, Any], captions: dict[str, str], measured: Path
) -> None:
    """`measured` is any job's file, for the versions that wrote it."""
    folder = path.parent
    table, verdicts = read_table(folder), store.read_csv(folder / "theory_verdicts.csv")
    remove_dropped(folder / "figures", [f"theory_{name}" for name in captions])
    rules = sorted({rule for rules in verdicts.rule for rule in rules.split("\n")})
    verdicts["rule"] = verdicts.rule.str.findall(r"(?m)^[^:]+").str.join(", ")
    judged, checked = (
        verdicts[["claim", outcome, "statement", "measurement", "rule"]].dropna()
        for outcome in ("verdict", "consistency_check")
    )
    write_page(
        path,
        Path(__file__).parent / "templates",
        study=study,
        tally=verdicts.groupby("verdict").claim.agg(list).to_dict(),
        verdicts=judged,
        checks=checked.rename(columns={"consistency_check": "check"}),
        rules=rules,
        figures=[
            ((folder / "figures" / f"theory_{name}.png").read_bytes(), caption)
            for name, caption in captions.items()
        ],
        slopes=_slopes(store.read_csv(folder / "theory_slopes.csv")),
        values=len(table),
        unconverged=table[~table.converged].drop(columns="converged"),
        sources={
            name: _attribute(folder / "data" / f"{name}.nc", "data", "source")
            for name in config["problems"]
        },
        versions=_attribute(measured, "theory", "versions"),
        config=yaml.safe_dump(config, default_flow_style=None, sort_keys=False),
    )


def _slopes(slopes: pd.DataFrame) -> pd.DataFrame:
    text = [f"{fit.slope:+.2f} ± {fit.high - fit.slope:.2f}" for fit in slopes.itertuples()]
    cells = pd.Series(text).str.removesuffix(" ± nan").replace("+nan", "")
    return (
        slopes.assign(text=cells).pivot(index=CASE, columns="quantity", values="text").reset_index()
    )


def _attribute(path: Path, contents: str, name: str) -> str:
    with store.opened(path, contents) as dataset:
        return dataset.attrs[name]
