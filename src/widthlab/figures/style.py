"""What all figures share: their look, one colour per width, the footer and repeatable files."""

import textwrap
from collections.abc import Iterable
from contextlib import AbstractContextManager
from io import BytesIO
from pathlib import Path

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from widthlab import store

_LOOK = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
SUFFIXES = ("png", "pdf")
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}}
_FOOTER_POINTS = 7


def styled() -> AbstractContextManager:
    """Draw and save inside this block, so that a user's matplotlibrc changes nothing."""
    return matplotlib.style.context(["default", _LOOK])


def width_colours(widths: Iterable[int]) -> dict[int, str]:
    """Wider is darker, which the colour-blind and a grey print can read too."""
    ordered = sorted(set(widths), reverse=True)
    shades = colormaps["plasma"](np.linspace(0.04, 0.8, len(ordered)))
    return dict(sorted(zip(ordered, map(to_hex, shades), strict=True)))


def add_footer(figure: Figure, text: str) -> Figure:
    """Write small print, taken literally, below everything else."""
    characters = int(figure.get_figwidth() * 72 / (0.56 * _FOOTER_POINTS))
    wrapped = textwrap.fill(text, characters)
    figure.supxlabel(wrapped, fontsize=_FOOTER_POINTS, color="0.35", parse_math=False)
    return figure


def encoded(figure: Figure, kind: str = "png", dpi: int = 200) -> bytes:
    """The figure as "png" or "pdf". The same figure gives the same bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    figure.set_layout_engine(None)  # laying out is half the cost, and once is enough
    return buffer.getvalue()


def save(figure: Figure, *paths: Path) -> None:
    """Write the figure to each path, as a PNG or a PDF according to its suffix."""
    for path in paths:
        with store.atomic(path) as scratch:
            scratch.write_bytes(encoded(figure, path.suffix[1:]))


def remove_dropped(folder: Path, names: list[str]) -> None:
    """A figure that the study no longer has would pass for a current one. Users' files stay."""
    record = folder / ".drawn.csv"
    for name in set(store.read_csv(record).figure if record.exists() else []) - set(names):
        for suffix in SUFFIXES:
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)
    store.write_csv(pd.DataFrame({"figure": names}), record)
