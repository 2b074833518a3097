import numpy as np
import xarray as xr

from widthlab import store
from widthlab.data.layout import channel_names


def test_channels_keep_their_names_on_disk_or_are_numbered(tmp_path):
    dataset = xr.Dataset(
        {
            "u": (("sample", "x", "input_channel"), np.zeros((3, 4, 2))),
            "s": (("sample", "x", "output_channel"), np.zeros((3, 4, 2))),
        },
        {"output_channel": ["pressure", "Vx"]},
    )
    store.write(dataset, tmp_path / "data.nc", "data")
    stored = store.read(tmp_path / "data.nc", "data")
    assert channel_names(stored.s) == ["pressure", "Vx"]
    assert channel_names(stored.u) == ["0", "1"]
    assert channel_names(stored.u[..., 1]) == ["0"]
