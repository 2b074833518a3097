"""Files that earlier releases wrote still open. Add a folder for each new format, and edit none."""

from pathlib import Path

import numpy as np
import pytest

import widthlab
from widthlab import store
from widthlab.data.layout import split


@pytest.mark.parametrize("model", ["don", "fno"])
@pytest.mark.parametrize("version", [1])
def test_a_stored_run_still_gives_the_loss_that_it_recorded(version, model):
    folder = Path(__file__).parent / f"format{version}"
    data = split(store.read(folder / "data.nc", "data"), "training")
    recorded = store.read(folder / f"{model}.nc", "run").attrs["train_loss"]
    misfit = widthlab.load(folder / f"{model}.nc")(data.u) - data.s.values
    assert np.mean(misfit**2) == pytest.approx(recorded, rel=1e-3)
