"""The theory's quantities along a practical run, which is outside the theorems' assumptions."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widthlab.reporting import panels as shared
from widthlab.reporting.results import Results
from widthlab.reporting.style import width_colours
from widthlab.reporting.wording import plain

QUANTITIES = {
    "loss_hessian_max": "top eigenvalue of the loss Hessian",
    "mean_gradient_sq": "squared norm of the mean gradient",
    "distance_from_init": "distance from the initial weights",
}


def curvature(results: Results) -> Figure:
    """One model, problem and variant."""
    figure, panels = shared.panel_grid(len(QUANTITIES))
    colours = width_colours(results.widths)
    for width, runs in results.runs.groupby("width"):
        for axes, name in zip(panels, QUANTITIES, strict=True):
            shared.band(axes, results.history(runs, name), colours[width], marker=".")
        unsettled = results.history(runs, "hessian_converged") == 0
        for _, values in results.history(runs, "loss_hessian_max").where(unsettled).items():
            panels[0].plot(values, "o", color=colours[width], fillstyle="none")
    for axes, title in zip(panels, QUANTITIES.values(), strict=True):
        axes.set_title(title)
        shared.step_axis(axes)
    for axes in panels[:2]:
        shared.log_y(axes, plain)
    keys = shared.width_keys(results)
    if (results.history(results.runs, "hessian_converged") == 0).any(axis=None):
        keys.append(
            Line2D([], [], color="0.2", ls="", marker="o", mfc="none", label="not converged")
        )
    title = f"{results.subject}: outside the theorems' assumptions"
    return shared.finish(figure, results, title, keys)
