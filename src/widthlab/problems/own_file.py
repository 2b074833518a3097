"""A problem read from the user's own files."""

from typing import Any, ClassVar

import xarray as xr

from widthlab.config.files import DataFile
from widthlab.datasets import files
from widthlab.datasets.layout import Sizes
from widthlab.problems.base import Problem

OWN_DATA_TRAINING = {"normalise": True, "batch_size": 32}


class OwnFile(DataFile, Problem):
    training: ClassVar[dict[str, Any]] = OWN_DATA_TRAINING

    def sizes(self) -> Sizes:
        return files.describe(self)

    def build(self) -> xr.Dataset:
        return files.load(self)
