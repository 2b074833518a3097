"""Predictions are drawn from real evaluation files, for every layout of outputs."""

import numpy as np
import pytest
import synthetic
from matplotlib.collections import PathCollection, QuadMesh

from widthlab import store
from widthlab.evaluation.baselines import baselines
from widthlab.evaluation.held_out import evaluate
from widthlab.reporting.figure_files import encoded
from widthlab.reporting.results import Results
from widthlab.studies.width.analysis.summary import summarise
from widthlab.studies.width.figures.solutions import solutions, typical_and_worst
from widthlab.training.loop import train

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning:matplotlib")

LEARNS = {"steps": 100, "log_every": 20, "learning_rate": 0.03}


def evaluated(folder, dataset, widths=(3,), **keys):
    data, files = folder / "data.nc", [folder / f"{width}.nc" for width in widths]
    store.write(dataset, data, "data")
    for width, file in zip(widths, files, strict=True):
        run = synthetic.run(width=width, **{"steps": 3, "log_every": 1} | keys)
        store.write(train(run, data, str(file.with_suffix(".saved")), "cpu", []), file, "run")
    store.write(evaluate(data, files, str(folder / "kept"), ""), folder / "e.nc", "evaluation")
    store.write(baselines(data), folder / "b.nc", "baselines")
    return Results.of(summarise(folder, "t", {"default": ["e.nc"]}, {"p": "b.nc"}), folder)


def first_test_function(dataset):
    return dataset.isel(sample=dataset.is_test.values.argmax())


def drawn(results, drawing=solutions):
    figure = drawing(results)
    encoded(figure, dpi=30)
    return figure


@pytest.mark.parametrize(
    ("widths", "shown"), [((10, 50, 100, 200, 500), [10, 50, 500]), ((2, 3, 4, 5, 6), [2, 4, 6])]
)
def test_curves_show_the_first_test_function_at_three_widths(tmp_path, widths, shown):
    dataset = synthetic.noise()
    panels = drawn(evaluated(tmp_path, dataset, widths, depth=1)).axes
    assert [int(axes.get_title().split(",")[0].split()[-1]) for axes in panels[:3]] == shown
    data, prediction = (line.get_ydata() for line in panels[2].lines)
    np.testing.assert_array_equal(data, first_test_function(dataset).s)
    np.testing.assert_allclose(panels[5].lines[-1].get_ydata(), data - prediction)


@pytest.mark.parametrize(
    ("layout", "picture", "labels"),
    [
        ({"times": 4}, lambda s: s, ("x", "t")),
        ({"grid": (5, 4), "gaps": 0.3}, lambda s: s.T, ("x", "y")),
        ({"grid": (5, 4), "times": 3}, lambda s: s[-1].T, ("x", "y")),
        (
            {"grid": (5, 4), "input_grid": (6,), "channels": (2, 2)},
            lambda s: s[..., 1].T,
            ("x", "y"),
        ),
        ({"grid": (5, 4, 3), "channels": (1, 2)}, lambda s: s[:, :, 1, 1].T, ("x", "y")),
        ({"grid": (5, 1, 3), "times": 1}, lambda s: s[0, :, 0].T, ("x", "z")),
    ],
    ids=["trajectory", "masked plane", "plane in time", "another grid", "volume", "flat volume"],
)
def test_fields_are_the_right_way_round_and_share_their_scales(tmp_path, layout, picture, labels):
    dataset = synthetic.noise(**layout)
    figure = drawn(evaluated(tmp_path, dataset, (2, 3)))
    panels = [axes for axes in figure.axes if axes.get_title()]
    meshes = [axes.findobj(QuadMesh)[0] for axes in panels]
    data, prediction, difference = (mesh.get_array().filled(np.nan) for mesh in meshes[-3:])
    np.testing.assert_array_equal(data, picture(first_test_function(dataset).s.values))
    np.testing.assert_allclose(difference, data - prediction)
    np.testing.assert_array_equal(np.isnan(prediction), np.isnan(data))
    assert (panels[-3].get_xlabel(), panels[-3].get_ylabel()) == labels
    assert len({meshes[place].get_clim() for place in (-6, -5, -3, -2)}) == 1
    assert meshes[-4].get_clim() == meshes[-1].get_clim()


@pytest.mark.parametrize("times", [0, 2])
def test_a_volume_is_cut_along_its_three_middle_planes(tmp_path, times):
    dataset = synthetic.noise((5, 4, 3), times=times)
    panels = [a for a in drawn(evaluated(tmp_path, dataset)).axes if "data at" in a.get_title()]
    s = first_test_function(dataset).s.values.reshape(-1, 5, 4, 3)[-1]
    planes = {"z = 2": s[:, :, 1], "y = 2.33": s[:, 2], "x = 2": s[2]}
    assert [a.get_xlabel() + a.get_ylabel() for a in panels] == ["xy", "xz", "yz"]
    for axes, (cut, plane) in zip(panels, planes.items(), strict=True):
        assert axes.get_title() == f"data at {'t = 3, ' * bool(times)}{cut}"
        np.testing.assert_array_equal(axes.findobj(QuadMesh)[0].get_array(), plane.T)


@pytest.mark.parametrize("grid", [(12,), (5, 4)])
def test_channels_are_drawn_with_their_names_and_their_own_errors(tmp_path, grid):
    names = ["pressure", r"$\oops{$"]
    dataset = synthetic.noise(grid, channels=(1, 2)).assign_coords(output_channel=names)
    results = evaluated(tmp_path, dataset, (32,), **LEARNS)
    figure, shown = drawn(results), results.evaluation(results.runs.iloc[0]).sel(example="shown")
    assert [axes.get_ylabel() for axes in figure.axes if axes.get_ylabel() in names] == names
    squared = ((shown.s - shown.prediction) ** 2).values.reshape(-1, 2).mean(0)
    errors = np.sqrt(squared) / dataset.s.values[:7].reshape(-1, 2).std(0)
    titles = [axes.get_title().split()[-1] for axes in figure.axes if "error" in axes.get_title()]
    assert titles == [f"{100 * error:.3g}%" for error in errors]


def test_each_channel_of_a_masked_curve_gets_its_panels(tmp_path):
    dataset = synthetic.noise(channels=(1, 5), gaps=0.3)
    dataset.s.values[dataset.is_test.values.argmax(), :, 2] = np.nan
    figure = drawn(evaluated(tmp_path, dataset))
    expected = first_test_function(dataset).s.values[:, :4].T
    np.testing.assert_array_equal([a.lines[0].get_ydata() for a in figure.axes[::2]], expected)
    assert "4 of 5 channels" in figure.legends[0].get_title().get_text()


@pytest.mark.parametrize("axes", [1, 2])
def test_scattered_outputs_are_drawn_at_their_locations(tmp_path, axes):
    dataset = synthetic.scattered().isel(axis=slice(axes))
    results, function = evaluated(tmp_path, dataset), first_test_function(dataset)
    panel = drawn(results).axes[0]
    if axes == 1:
        points = panel.lines[0].get_xydata()
    else:
        (dots,) = panel.findobj(PathCollection)
        points = np.c_[dots.get_offsets(), dots.get_array()]
    assert sorted(points.tolist()) == sorted(np.c_[function.location, function.s].tolist())
    assert "worst" in " ".join(a.get_title() for a in drawn(results, typical_and_worst).axes)


@pytest.mark.parametrize("times", [0, 3])
def test_a_diverged_run_keeps_its_panel(tmp_path, times):
    results = evaluated(tmp_path, synthetic.noise(times=times), optimiser="gd", learning_rate=1e20)
    assert any("3, diverged" in axes.get_title() for axes in drawn(results).axes)
