"""The theory's quantities against width, at initialisation."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widthlab.studies.theory.analysis.checks import MARGIN, Measurements
from widthlab.studies.theory.analysis.slopes import CONFIDENCE, THEORY_SLOPES
from widthlab.studies.theory.analysis.table import CASE
from widthlab.studies.theory.figures.panels import (
    READING,
    REFERENCE_LINE,
    SYMBOLS,
    main_problem,
    power_laws,
    reading_name,
    reading_style,
    seed_band,
    width_axis,
)
from widthlab.studies.theory.settings import ARCHITECTURES, TheoryDon, TheoryFno

_LEGENDS = f"under each panel, slopes with {CONFIDENCE:.0%} intervals over seeds"


def don(measured: Measurements) -> Figure:
    return _scaling(measured, TheoryDon)


def fno(measured: Measurements) -> Figure:
    return _scaling(measured, TheoryFno)


def _scaling(measured: Measurements, model: type[TheoryDon | TheoryFno]) -> Figure:
    measured = measured.where(model=model.name, dft="unitary")
    measured = measured.where(problem=(problem := main_problem(measured.points)))
    figure = Figure(figsize=(10, 7.4), layout="constrained")
    *panels, last = figure.subplots(2, 4, gridspec_kw={"hspace": 0.08}).flat
    for axes, quantity in zip(panels, SYMBOLS, strict=True):
        power_laws(axes, measured, quantity)
    _alphas(last, measured)
    _name_readings(figure, measured, f"{model.title} at initialisation, {problem}; {_LEGENDS}")
    return figure


def literal_dft(measured: Measurements) -> Figure:
    problem = main_problem(measured.where(dft="literal").points)
    measured = measured.where(model=TheoryFno.name, problem=problem)
    figure = Figure(figsize=(9.5, 4.8), layout="constrained")
    *panels, last = figure.subplots(1, 3)
    for axes, quantity in zip(panels, ("predictor_hessian", "loss_hessian_max"), strict=True):
        power_laws(axes, measured, quantity)
    for reading, rows in measured.points[measured.points.step == 0].groupby(READING):
        seed_band(last, rows, "width", "jacobian_over_bound", **reading_style(*reading))
    last.axhline(1, **REFERENCE_LINE)
    last.set(yscale="log", title="layer Jacobian over Lemma 7's bound")
    width_axis(last, measured.points.width)
    _name_readings(figure, measured, f"FNO with either DFT, {problem}; {_LEGENDS}")
    return figure


def all_slopes(measured: Measurements) -> Figure:
    slopes = measured.where(dft="unitary").slopes.sort_values(["model", *CASE])
    cases = slopes[CASE].drop_duplicates()
    figure = Figure(figsize=(13, 1.5 + 0.25 * len(cases)), layout="constrained")
    panels = figure.subplots(1, len(SYMBOLS), sharey=True)
    for axes, quantity in zip(panels, SYMBOLS, strict=True):
        for row, fit in enumerate(slopes[slopes.quantity == quantity].itertuples()):
            style = reading_style(fit.activation, fit.first_layer)
            axes.errorbar(fit.slope, row, xerr=fit.high - fit.slope, linewidth=1, **style)
        theory = THEORY_SLOPES[quantity]
        axes.axvline(theory, **REFERENCE_LINE)
        if quantity != "mean_gradient_sq":  # no statement bounds it
            axes.axvspan(theory, theory + MARGIN, color="0.9", zorder=0)
        axes.set_title(SYMBOLS[quantity])
        axes.locator_params("x", nbins=3)
    names = [
        f"{ARCHITECTURES[case.model].title}, {case.problem}, "
        + reading_name(case.activation, case.first_layer)
        for case in cases.itertuples()
    ]
    panels[0].set_yticks(range(len(names)), names)
    panels[0].invert_yaxis()
    panels[len(panels) // 2].set_xlabel("slope against width")
    figure.suptitle(
        f"Slopes at initialisation with {CONFIDENCE:.0%} intervals over seeds; dashed, the "
        "theory's; grey, the margin of the verdicts"
    )
    return figure


def _alphas(axes: Axes, measured: Measurements) -> None:
    lines = {"alpha_lower": ("measured", "-"), "alpha_plug_in": ("theorem's bound", ":")}
    for reading, rows in measured.points[measured.points.step == 0].groupby(READING):
        for quantity, (_, line) in lines.items():
            seed_band(axes, rows, "width", quantity, linestyle=line, **reading_style(*reading))
    axes.axhline(0, color="0.25", linewidth=0.6)
    axes.set_title("α")
    width_axis(axes, measured.points.width)
    keys = [axes.plot([], [], line, color="0.25", label=name)[0] for name, line in lines.values()]
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.2))


def _name_readings(figure: Figure, measured: Measurements, title: str) -> None:
    keys = [
        Line2D([], [], label=reading_name(*reading), **reading_style(*reading))
        for reading, _ in measured.points.groupby(READING)
    ]
    figure.legend(handles=keys, title=title, loc="outside upper center", ncols=5)
