"""A problem read from the user's own files."""

from typing import Any, ClassVar

import xarray as xr

from widthlab.data import readers
from widthlab.data.layout import Sizes
from widthlab.data.problem import Problem
from widthlab.data.readers.settings import DataFile

OWN_DATA_TRAINING = {"normalise": True, "batch_size": 32}


class OwnFile(DataFile, Problem):
    training: ClassVar[dict[str, Any]] = OWN_DATA_TRAINING

    def sizes(self) -> Sizes:
        return readers.describe(self)

    def build(self) -> xr.Dataset:
        return readers.load(self)
