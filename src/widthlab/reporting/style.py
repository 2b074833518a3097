"""What all figures share: their look, one colour per width and the footer."""

import textwrap
from collections.abc import Iterable
from contextlib import AbstractContextManager

import matplotlib.style
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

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
