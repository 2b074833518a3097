"""Files that earlier releases wrote still open. Add a folder for each new format, and edit none."""

from pathlib import Path

import numpy as np
import pytest
from studies import ROOT

import widthlab
from widthlab import store
from widthlab.data.layout import split


@pytest.mark.parametrize("model", ["don", "fno"])
@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_a_stored_run_still_gives_the_loss_that_it_recorded(version, model):
    folder = Path(__file__).parent / f"format{version}"
    data = split(store.read(folder / "data.nc", "data"), "training")
    recorded = store.read(folder / f"{model}.nc", "run").attrs["train_loss"]
    misfit = widthlab.load(folder / f"{model}.nc")(data.u) - data.s.values
    assert np.mean(misfit**2) == pytest.approx(recorded, rel=1e-3)


@pytest.mark.parametrize("name", ["don_paper", "don_mup", "fno_paper", "fno_mup", "own"])
def test_a_run_of_format_1_predicts_what_it_did(name):
    """Two channels and two times on a plane, from an input that is finer than the output."""
    folder = Path(__file__).parent / "format1"
    factory = f"{ROOT / 'examples' / 'residual_mlp.py'}:build" if name == "own" else None
    with np.load(folder / "predictions.npz") as then:
        now = widthlab.load(folder / f"{name}.nc", factory)(then["u"])
        np.testing.assert_allclose(now, then[name], atol=1e-5)
