import matplotlib
import numpy as np
import pytest
from report.summaries import results, seeds

from widthlab.reporting.figure_files import encoded
from widthlab.reporting.panels import MARKS
from widthlab.reporting.style import styled, width_colours
from widthlab.studies.width.figures.losses import losses, variant_losses
from widthlab.studies.width.figures.widths import rates, widths

LOST = "diverged"


def crosses(axes, mark="x"):
    """The colours of the crosses that lie inside the panel or on its edge."""
    found = []
    for line in axes.lines:
        if line.get_marker() == mark:
            places = (line.get_transform() - axes.transAxes).transform(line.get_xydata())
            found += [line.get_color()] * int((np.abs(places - 0.5) < 0.501).all(axis=1).sum())
    return found


def sweep(wide):
    return results(
        seeds(4, 1e-2, 0.3, variant="slow", learning_rate=1e-4),
        seeds(16, 1e-3, 0.1, variant="slow", learning_rate=1e-4),
        seeds(4, 1e-3, 0.2, variant="_fast"),
        seeds(16, 1e-4, 0.05, variant="_fast", scatter=wide),
    )


def test_a_loss_curve_is_the_median_of_the_seeds_that_did_not_diverge():
    axes = losses(results(seeds(4, 1e-3, scatter=(1, 2, LOST, 9)))).axes[0]
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(2e-3, rel=1e-3)
    assert "1 of 4 runs diverged at m = 4" in axes.get_xlabel()
    assert axes.get_ylim()[1] < 1e3


@pytest.mark.parametrize(("drawing", "panel", "count"), [(variant_losses, 1, 2), (rates, 0, 1)])
def test_diverged_runs_are_crosses_of_their_widths_colour(drawing, panel, count):
    figure = drawing(sweep((1, LOST, LOST)))
    assert crosses(figure.axes[panel]) == [width_colours([4, 16])[16]] * count
    assert not crosses(drawing(sweep((1, 1, 1))).axes[panel])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("drawing", [losses, widths])
@pytest.mark.parametrize("status", MARKS)
def test_a_study_in_which_no_run_is_ok_is_drawn_and_names_their_status(drawing, status):
    figure = drawing(results(seeds(4, 1, scatter=[status]), seeds(8, 1, scatter=[status])))
    encoded(figure, dpi=30)
    assert len(crosses(figure.axes[0], MARKS[status])) == 2
    assert {key.get_text().strip() for key in figure.legends[0].texts} & set(MARKS) == {status}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("drawing", [rates, variant_losses, widths])
def test_a_sweep_in_which_every_run_failed_is_drawn(drawing):
    groups = [seeds(4, 1, scatter=["failed"], variant=f"r{r}", learning_rate=r) for r in (1, 2)]
    figure = drawing(results(*groups))
    encoded(figure, dpi=30)
    assert crosses(figure.axes[0], MARKS["failed"])


def test_a_model_with_its_own_widths_has_only_those_in_its_legend():
    both = results(*(seeds(m, 1) for m in (32, 64)), *(seeds(m, 1, model="fno") for m in (4, 8)))
    legend = losses(both.where(model="fno")).legends[0]
    assert [key.get_text() for key in legend.texts] == [" $m$ = 4", " $m$ = 8"]
    assert widths(both).axes[2].get_xticks().tolist() == [4, 8, 32, 64]


def test_the_ring_avoids_a_rate_at_which_a_seed_diverged():
    lines = rates(sweep((1, 1, LOST))).axes[0].lines
    assert [line.get_xdata()[0] for line in lines if line.get_fillstyle() == "none"] == [1e-3, 1e-4]


def test_panels_that_share_a_scale_all_fit_on_it():
    groups = [
        seeds(4, 1, error, variant=f"{kind}{rate}", parametrisation=kind, learning_rate=rate)
        for kind, error in (("paper", 0.5), ("mup", 0.001))
        for rate in (0.1, 0.2)
    ]
    low, high = rates(results(*groups)).axes[1].get_ylim()
    assert low < 0.001 < 0.5 < high


def test_the_footer_says_what_was_run_and_takes_a_file_name_literally():
    figure = losses(results(seeds(4, 1e-3, problem="p"), source=r"file $\oops{$.npz"))
    encoded(figure, dpi=30)
    footer = " ".join(figure.get_supxlabel().split())
    assert all(part in footer for part in ("invented", "DON 80,000", r"p (file $\oops{$.npz)"))


def test_the_footer_names_the_problem_beside_steps_that_differ():
    figure = losses(results(seeds(4, 1e-3, problem="p"), seeds(4, 1e-3, problem="q", steps=9000)))
    assert "Steps: DON p 80,000, DON q 9,000." in " ".join(figure.get_supxlabel().split())


@pytest.mark.parametrize("drawing", [losses, widths])
@pytest.mark.parametrize(("scatter", "says"), [((1,), "one seed"), ((1, 2), "range over seeds")])
def test_the_title_promises_a_range_only_of_several_seeds(drawing, scatter, says):
    figure = drawing(results(seeds(4, 1e-3, scatter=scatter)))
    assert figure.legends[0].get_title().get_text().endswith(says)


def test_a_users_matplotlibrc_changes_no_byte():
    def drawn():
        with styled():
            return encoded(losses(results(seeds(4, 1e-3))), "pdf")

    with matplotlib.rc_context({"font.size": 20, "savefig.bbox": "tight"}):
        customised = drawn()
    assert customised == drawn()
