"""The theory study's data, networks and config."""

from math import log, sqrt

import numpy as np
import pytest
import torch
from scipy.integrate import cumulative_simpson

from widthlab.data.equations.cosines import Cosines
from widthlab.data.equations.diffusion_reaction import DiffusionReaction
from widthlab.errors import WidthlabError
from widthlab.studies.planning import plan_study, shipped_config
from widthlab.studies.theory.config import TheoryStudy
from widthlab.studies.theory.measurement.descent import SafeguardedDescent
from widthlab.studies.theory.measurement.networks import build
from widthlab.studies.theory.measurement.samples import encode
from widthlab.studies.theory.measurement.weights import assumptions
from widthlab.studies.theory.settings import Subsample

DATA = Cosines(samples=16).build()


def network_of(model, activation, width):
    settings = {"only": {"activation": activation}}
    study = TheoryStudy(models=model, widths=width, seeds=0, settings=settings)
    ((_, job),) = study.jobs()
    return build(job, encode(DATA, job.subsample)), job


def test_cosines_are_integrated_exactly():
    data = Cosines(samples=4, grid=400).build()
    integrals = cumulative_simpson(data.u, x=data.x, initial=0) + data.s[:, :1].values
    assert np.abs(integrals - data.s).max() < 1e-6


def test_encoding_fixes_norms_and_loses_nothing():
    samples = encode(DATA, Subsample())
    assert np.allclose(samples.joined().square().sum(1), 14)
    assert samples.targets.square().mean() == pytest.approx(1)
    eighths = DATA.isel(sample=slice(16)).sel(x=np.arange(1, 9) / 8)
    for encoded, raw in [(samples.functions[:, :-1], eighths.u), (samples.targets, eighths.s)]:
        assert np.ptp(encoded.numpy() / raw.values) < 1e-12


def test_points_in_space_and_time_differ_in_both():
    data = DiffusionReaction(samples=16, validation_samples=0, test_samples=1, grid=32).build()
    locations = encode(data, Subsample()).locations
    assert np.allclose(locations.square().sum(1), 5)
    assert [len(locations[:, axis].unique()) for axis in (1, 2)] == [8, 8]


def test_unobserved_outputs_are_refused():
    with pytest.raises(WidthlabError, match="whole grid"):
        encode(DATA.assign(s=DATA.s.where(DATA.x < 1)), Subsample())


@pytest.mark.parametrize(
    ("model", "activation", "sigma", "smoothness"),
    [("don", "tanh", 1, 4 / 27**0.5), ("fno", "softplus", 0.5, 0.25)],
)
def test_initialisation_and_its_check(model, activation, sigma, smoothness):
    network, job = network_of(model, activation, 256)
    middle = next(iter(network.chains.values())).layers[1].W
    stated = sigma / (2 * (1 + sqrt(log(256)) / sqrt(512)))
    assert middle.std().item() == pytest.approx(stated, rel=0.01)

    def checked():
        return {record.quantity: record.value for record in assumptions(network, job)}

    assert checked()["activation_curvature"] == pytest.approx(smoothness, rel=1e-6)
    assert checked()["norm_error"] < 1e-12
    assert abs(checked()["variance_z"]) < 5
    for parameter in network.parameters():
        parameter.data *= 1.05
    assert checked()["norm_error"] > 0.1
    assert checked()["variance_z"] > 5


def test_beta_rises_so_that_no_step_raises_the_loss():
    network, _ = network_of("don", "tanh", 16)
    descent = SafeguardedDescent(network, omega=1.9, beta=1e-4)
    losses = [network.loss().item(), *(descent.run(1) for _ in range(200))]
    assert torch.tensor(losses).diff().max() < 0


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"settings": {"a": {"activation": "SELU"}}}, "a.activation = 'SELU': .*smooth"),
        ({"settings": {"a": {"activation": "relu"}}}, "a.activation = 'relu': .*smooth"),
        ({"widths": [10, 64]}, "input dimension 14 .* above the width 10.*Lemma 5"),
        ({"subsample": {"sensors": 100}}, "input dimension 106 .* above the width 16"),
        ({"descent": {"problems": ["burgers"]}}, "descent.problems names burgers"),
        ({"settings": {name: {"activation": "tanh"} for name in "ab"}}, "two settings"),
        ({"models": "don", "settings": {"a": {"activation": "tanh", "dft": "literal"}}}, "only"),
        ({"problems": {"cosines": {"samples": 5}}}, "5 functions"),
        ({"problems": {"cosines": {"steps": 5}}}, "steps .*Adam"),
    ],
)
def test_refused_before_any_job(keys, reason):
    with pytest.raises(WidthlabError, match=reason):
        plan_study({"study": "t", "device": "cpu", "studies": {"t": {"kind": "theory", **keys}}})


def test_the_shipped_study_has_one_job_per_model_setting_width_and_seed():
    plan = plan_study(shipped_config() | {"study": "theory", "device": "cpu"}).plan
    assert len(plan.jobs["curvature"]) == (3 + 5) * 6 * 3
