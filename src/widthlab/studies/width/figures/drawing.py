"""Draw the figures that were planned for a width study."""

from pathlib import Path
from typing import Any

from widthlab.paper import schematics
from widthlab.reporting.figure_files import SUFFIXES, remove_dropped, save
from widthlab.reporting.results import Results
from widthlab.reporting.style import styled
from widthlab.studies.width.figures.losses import losses, variant_losses
from widthlab.studies.width.figures.solutions import solutions
from widthlab.studies.width.figures.widths import rates, widths

DRAWINGS: dict[str, Any] = {
    drawing.__name__: drawing
    for drawing in (losses, variant_losses, solutions, widths, rates, *schematics.DRAWINGS)
}
"""Each takes the results that it shows, and has a caption of its name in workflow/report/."""


def draw_figures(summary: Path, figures: dict[str, dict[str, Any]]) -> None:
    """Write `figures/<name>.png` and `.pdf` beside the summary."""
    results, folder = Results.read(summary), summary.parent / "figures"
    remove_dropped(folder, list(figures))
    with styled():
        for name, planned in figures.items():
            print("Drawing", name)
            figure = DRAWINGS[planned["drawing"]](results.where(**planned["runs"]))
            save(figure, *(folder / f"{name}.{suffix}" for suffix in SUFFIXES))
