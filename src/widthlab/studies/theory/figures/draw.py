"""Draw one of the theory study's figures from its tables."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path

from widthlab import store
from widthlab.reporting.figure_files import save
from widthlab.reporting.style import add_footer, styled
from widthlab.reporting.wording import listed
from widthlab.studies.theory.analysis.checks import Measurements
from widthlab.studies.theory.analysis.table import by_point, read_table


def draw(folder: Path, paths: Sequence[Path], function: str, study: str) -> None:
    table = read_table(folder)
    measured = Measurements(by_point(table), store.read_csv(folder / "theory_slopes.csv"))
    footer = (
        f"Study {study}, seeds {listed(table.seed)}. 1/√m or 1/√d is the first layer's scale. "
        f"{table.converged.sum():,} of {len(table):,} values converged; only those are drawn."
    )
    with styled():
        save(add_footer(pkgutil.resolve_name(function)(measured), footer), *paths)
