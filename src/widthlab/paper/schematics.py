"""The two architectures in the paper's notation: its figures 3 and 4."""

from itertools import pairwise, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch, Patch

from widthlab.reporting.panels import finish
from widthlab.reporting.results import Results

Position = tuple[float, float]
_BLUE, _ORANGE, _GREY, _INK = "#dbe9f6", "#fde8cf", "#f2f2f2", "0.2"


def don_schematic(results: Results) -> Figure:
    figure, axes = _canvas(4.3)
    times = _node(axes, (7.35, 2.15), r"$\sum_k f_k\, g_k$", radius=0.44)
    towers = [
        (3.2, _BLUE, "f", "Branch", "$u(x_1)$\n$\\vdots$\n$u(x_R)$", "input function"),
        (1.1, _ORANGE, "g", "Trunk", r"$\mathbf{y}$", "output location"),
    ]
    for y, colour, symbol, name, argument, meaning in towers:
        given = _box(axes, (0.75, y), (0.85, 0.95), argument, "white")
        axes.text(0.75, y - 0.68, meaning, ha="center", va="center")
        tower = _box(axes, (3.4, y), (3.1, 1.9), "", colour)
        label = rf"{name} net $\mathbf{{{symbol}}}(\theta_{symbol};\,\cdot\,)$"
        axes.text(3.4, y + 0.76, label, ha="center", va="center", size=11)
        axes.text(3.4, y - 0.8, f"hidden layers of width $m_{symbol}$", ha="center", va="center")
        _network(axes, (3.4, y - 0.03))
        outputs = f"${symbol}_1$\n$\\vdots$\n${symbol}_K$"
        _arrows(axes, given, tower, _box(axes, (5.85, y), (0.6, 0.95), outputs, colour), times)
    result = _box(axes, (8.8, 2.15), (1.05, 0.6), r"$G_\theta(u)(\mathbf{y})$", "white")
    _arrows(axes, times, result)
    return finish(figure, results, "Deep operator network (DON)")


def fno_schematic(results: Results) -> Figure:
    figure, axes = _canvas(4.5)
    y = 3.75
    stages = [
        _box(axes, (0.55, y), (0.75, 0.6), r"$u(\mathbf{x})$", "white"),
        _box(axes, (1.85, y), (0.95, 0.8), "Encoder\n$P$", _ORANGE),
        _box(axes, (3.45, y), (1.3, 0.8), "Fourier layer\n$\\mathcal{F}^{(1)}$", _BLUE),
        _box(axes, (4.7, y), (0.35, 0.4), r"$\cdots$", "none", edge="none"),
        _box(axes, (5.95, y), (1.3, 0.8), "Fourier layer\n$\\mathcal{F}^{(L+1)}$", _BLUE),
        _box(axes, (7.5, y), (0.95, 0.8), "Decoder\n$Q$", _ORANGE),
        _box(axes, (8.9, y), (1.0, 0.6), r"$G_\theta(u)(\mathbf{x})$", "white"),
    ]
    _arrows(axes, *stages)
    _box(axes, (4.75, 1.45), (9.1, 2.65), "", _BLUE)
    for corner, end in ((2.85, 0.3), (4.05, 9.2)):
        axes.plot([corner, end], [y - 0.4, 2.78], ":", color="0.5", linewidth=0.9, zorder=0)
    given = _box(axes, (0.95, 1.35), (1.05, 0.6), r"$\alpha^{(l-1)}(\mathbf{x})$", "white")
    spectral = [
        _box(axes, (2.55, 1.9), (0.85, 0.65), "FFT", _GREY),
        _box(axes, (3.95, 1.9), (1.25, 0.65), "$R^{(l)}$ on the\nlowest modes", _GREY),
        _box(axes, (5.35, 1.9), (0.85, 0.65), "inverse\nFFT", _GREY),
    ]
    bypass = _box(axes, (3.95, 0.8), (1.25, 0.55), "$W^{(l)}$", _GREY)
    plus, activation = _node(axes, (6.55, 1.35), "$+$"), _node(axes, (7.45, 1.35), r"$\phi$")
    result = _box(axes, (8.6, 1.35), (0.95, 0.6), r"$\alpha^{(l)}(\mathbf{x})$", "white")
    _arrows(axes, given, *spectral, plus, activation, result)
    _arrows(axes, given, bypass, plus)
    notes = {
        (3.95, 2.45): "spectral convolution",
        (3.95, 0.33): "bypass convolution",
        (0.95, 0.85): "$m$ channels",
        (7.45, 0.85): "activation",
    }
    for place, note in notes.items():
        axes.text(*place, note, ha="center", va="center")
    return finish(figure, results, "Fourier neural operator (FNO)")


DRAWINGS = don_schematic, fno_schematic


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9, height + 0.45), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 9.5), ylim=(0, height), aspect="equal")
    axes.set_axis_off()
    return figure, axes


def _box(
    axes: Axes, centre: Position, size: Position, text: str, fill: str, edge: str = _INK
) -> Patch:
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    box = FancyBboxPatch(corner, *size, "round,pad=0,rounding_size=0.08", fc=fill, ec=edge, lw=0.8)
    return _labelled(axes, box, centre, text)


def _node(axes: Axes, centre: Position, text: str, radius: float = 0.24) -> Patch:
    return _labelled(axes, Circle(centre, radius, fc="white", ec=_INK, lw=0.8), centre, text)


def _labelled(axes: Axes, shape: Patch, centre: Position, text: str) -> Patch:
    axes.text(*centre, text, ha="center", va="center", size=10.5)
    return axes.add_patch(shape)


def _arrows(axes: Axes, *shapes: Patch) -> None:
    """From the right edge of each shape to the left edge of the next."""
    boxes = [shape.get_path().get_extents(shape.get_patch_transform()) for shape in shapes]
    for start, end in pairwise(boxes):
        ends = (start.x1, start.intervaly.mean()), (end.x0, end.intervaly.mean())
        axes.add_patch(FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=11, color=_INK))


def _network(axes: Axes, centre: Position) -> None:
    layers = [
        [(centre[0] + x, centre[1] + 0.26 * y) for y in np.arange(count) - (count - 1) / 2]
        for x, count in zip(np.linspace(-1.2, 1.2, 5), (3, 5, 5, 5, 3), strict=True)
    ]
    links = [link for pair in pairwise(layers) for link in product(*pair)]
    axes.add_collection(LineCollection(links, colors="0.55", linewidths=0.4))
    neurons = np.concatenate(layers)
    axes.scatter(neurons[:, 0], neurons[:, 1], s=85, c="white", edgecolors=_INK, lw=0.8, zorder=3)
