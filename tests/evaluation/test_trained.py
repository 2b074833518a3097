"""`widthlab.load`, and the numbers that evaluation reports."""

import numpy as np
import pytest
import synthetic
import torch
from plain import Plain
from studies import ROOT

import widthlab
from widthlab import WidthlabError, store
from widthlab.data.equations.antiderivative import Antiderivative
from widthlab.evaluation.held_out import evaluate
from widthlab.training.loop import train


@pytest.fixture
def trained(tmp_path):
    def trained(dataset, *arguments, **keys):
        data, file = tmp_path / "data.nc", tmp_path / "run.nc"
        store.write(dataset.assign_attrs(digest="0"), data, "data")
        run = synthetic.run(*arguments, **{"steps": 10, "log_every": 1} | keys)
        store.write(train(run, data, str(tmp_path / "checkpoint.nc"), "cpu", {}), file, "run")
        (tmp_path / "checkpoint.nc").unlink()
        return file, evaluate(data, [file], str(tmp_path / "kept"), "0").isel(run=0)

    return trained


@pytest.mark.parametrize("model", ["don", "fno"])
@pytest.mark.parametrize(
    "layout",
    [{}, {"times": 3, "channels": (2, 3)}, {"grid": (5, 6), "input_grid": (7, 4), "gaps": 0.2}],
    ids=str,
)
def test_reported_numbers_follow_from_the_loaded_operator_in_the_datas_units(
    trained, model, layout
):
    dataset = synthetic.noise(**layout)
    dataset["s"] = 300 + dataset.s * (np.array([1, 50, 9]) if "channels" in layout else 40)
    file, row = trained(dataset, model, normalise=True)
    operator = widthlab.load(file)
    prediction, truth = operator(dataset.u), dataset.s.values
    np.testing.assert_allclose(operator(dataset.u[3]), prediction[3], rtol=1e-5)
    unit = truth[:7].std((0, 1, 2)) if "channels" in layout else 1
    misfit = ((prediction - truth) / unit)[:7]
    assert float(row.train_loss) == pytest.approx(np.nanmean(misfit**2), 1e-4)
    assert float(row.loss[-1]) == pytest.approx(float(row.train_loss), rel=0.05)
    assert float(row.tail_loss) == pytest.approx(float(row.loss[-2:].mean()))
    np.testing.assert_allclose(row.prediction.sel(example="shown"), prediction[9], rtol=1e-5)


def test_a_don_answers_at_any_location(trained):
    dataset = synthetic.noise(times=3)
    operator = widthlab.load(trained(dataset)[0])
    t, x = dataset.t.values, dataset.x.values
    answers = operator(dataset.u[0], at=[[t[1], x[4]], [t[1], x[4] + 1e-4], [2.5, 1.234]])
    np.testing.assert_allclose(answers[:2], operator(dataset.u[0])[1, 4], atol=1e-3)
    assert answers[0] != answers[1] != answers[2]


def test_a_don_learns_from_scattered_points(trained):
    dataset = synthetic.scattered(2)
    file, row = trained(dataset)
    operator = widthlab.load(file)
    np.testing.assert_allclose(
        operator(dataset.u[9], at=dataset.location[9]), row.prediction[0], atol=1e-5
    )
    with pytest.raises(WidthlabError, match="`at`"):
        operator(dataset.u[0])


@pytest.mark.parametrize("interval", [(0, 1), (-40, 40), (1, 2)])
def test_an_fno_sees_the_whole_input_on_whatever_interval_it_lies(trained, interval):
    shared = synthetic.noise((9,), input_grid=(12,))
    apart = shared.assign_coords(x=np.linspace(*interval, 12))
    expected, found = (widthlab.load(trained(data, "fno")[0]) for data in (shared, apart))
    for u in (shared.u.values, np.cos(np.arange(30))):
        np.testing.assert_allclose(found(u), expected(u), atol=1e-5)


def test_stored_weights_are_the_plain_models(trained):
    dataset = synthetic.noise()
    trainer = synthetic.trainer(dataset, "fno", log_every=1)
    synthetic.losses(trainer, 10)
    with torch.no_grad():
        expected = Plain(trainer)(dataset.u.values[:, None])
    np.testing.assert_allclose(
        widthlab.load(trained(dataset, "fno")[0])(dataset.u), expected, atol=1e-5
    )


def test_loading_runs_no_code_that_the_caller_did_not_name(trained):
    factory = f"{ROOT / 'examples' / 'residual_mlp.py'}:build"
    file, row = trained(synthetic.noise(), "own", factory=factory)
    with pytest.raises(WidthlabError, match="pass factory="):
        widthlab.load(file)
    np.testing.assert_allclose(widthlab.load(file, factory)(row.u), row.prediction, atol=1e-6)


def test_a_loss_that_climbs_back_above_a_constants_is_diverged(trained):
    dataset = Antiderivative(samples=50, grid=16).build()
    row = trained(dataset, "don", 64, parametrisation="standard", learning_rate=0.3, steps=20)[1]
    assert np.isfinite(row.tail_loss)
    assert row.status == "diverged"
