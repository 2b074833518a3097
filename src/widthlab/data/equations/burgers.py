"""Burgers' equation on the circle (0, 2π): s(·, 0) ↦ s(·, 1) with s_t + s s_x = ν s_xx."""

import importlib
import json
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field, model_validator

from widthlab.config.base import AnyCase, Count, Listed, Positive
from widthlab.data.equations.burgers_solver import States, final_states
from widthlab.data.equations.random_field import Series
from widthlab.data.layout import Sizes
from widthlab.data.problem import Drawn, GridSize, with_splits
from widthlab.errors import WidthlabError

_MODES = 127  # of a generated initial state; the rest would hold 4e-7 of its variance


class Burgers(Drawn):
    training: ClassVar[dict[str, Any]] = {"batch_size": 800}

    samples: Count = 2048
    grid: GridSize = 256
    viscosity: Annotated[Positive, Field(ge=0.005, le=10)] = 0.1
    source: Annotated[Literal["auto", "download", "generate"], AnyCase] = "auto"
    file: Path | None = None
    urls: Annotated[tuple[Annotated[str, Field(pattern=r"^https?://\S+$")], ...], Listed] = ()
    sha256: Annotated[str, AnyCase, Field(pattern=r"^[0-9a-f]{64}$")] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.sha256 and not self.urls:
            raise ValueError("sha256 is the checksum of the file at urls, which is not set")
        if (self.file and self.urls) or (self.source == "generate" and (self.file or self.urls)):
            raise ValueError("choose one of file, urls and `source: generate`")
        return self

    @property
    def mirrors(self) -> dict[str, str | None]:
        """The addresses to try, with their checksums; none if nothing is to be downloaded."""
        if self.file or self.source == "generate":
            return {}
        if self.source == "auto" and not self.urls and self.viscosity != _files().VISCOSITY:
            return {}  # the published file is not what was asked for
        return dict.fromkeys(self.urls, self.sha256) or _files().MIRRORS

    def sizes(self) -> Sizes:
        counts = self.counts
        if self.file:
            counts = self._counts_within(_files().rows(self.file, self.grid))
        elif self.mirrors and not self.urls:
            counts = self._counts_within(_files().ROWS)
        return Sizes(*counts, (self.grid,), (self.grid,))

    def download(self) -> Path | None:
        """Bring the file into the cache. `auto` may do without it; `download` may not."""
        try:
            return _files().fetch(self.mirrors)
        except WidthlabError as error:
            if self.source == "download":
                raise
            print(f"{error}\nThe Burgers data will be generated instead.")
            return None

    def build(self) -> xr.Dataset:
        file = self.file or _files().cached(self.mirrors)
        if file is None and self.source == "download":
            file = self.download()
        if file is None:
            return self._dataset(*self._generate(), self.counts, source="generated")
        initial, final, viscosity, finding = _files().read(file, self.grid, self.viscosity)
        counts = self._counts_within(len(initial))
        rows = np.r_[: counts[0], len(initial) - sum(counts[1:]) : len(initial)]
        findings = [finding]
        if counts != self.counts:
            findings.append(
                f"The file has {len(initial)} functions, so {counts[0]} are left for training."
            )
        return self._dataset(
            initial[rows],
            final[rows],
            counts,
            source=f"file {file.name}" if self.file else f"downloaded {file.name}",
            viscosity=viscosity,
            checks=json.dumps(findings),
        )

    def _counts_within(self, rows: int) -> tuple[int, int, int]:
        """Hold out a file's last rows, and train on as many of the others as were asked for."""
        left = rows - self.validation_samples - self.test_samples
        if left < 1:
            raise WidthlabError(
                f"The Burgers file has {rows} functions: too few for validation_samples = "
                f"{self.validation_samples} and test_samples = {self.test_samples}."
            )
        return min(self.samples, left), self.validation_samples, self.test_samples

    def _generate(self) -> tuple[States, States]:
        k = np.arange(1.0, _MODES + 1)
        deviations = np.sqrt(2) * 25 / ((2 * np.pi * k) ** 2 + 25)
        field = Series(k, deviations[:, None] * self.normals(_MODES))
        final = final_states(field.values(_circle(2 * _MODES + 2)), self.viscosity, self.grid)
        return field.values(_circle(self.grid)), final

    def _dataset(
        self, initial: States, final: States, counts: tuple[int, int, int], **attrs: Any
    ) -> xr.Dataset:
        dataset = xr.Dataset(
            {"u": (("sample", "x"), initial), "s": (("sample", "x"), final)},
            coords={"x": ("x", _circle(self.grid), {"period": 2 * np.pi})},
            attrs={"viscosity": self.viscosity} | attrs,
        )
        return with_splits(dataset, counts, independent=attrs["source"] == "generated")


def _files() -> ModuleType:
    # By name, which the fingerprint does not follow: generated data owes nothing to the readers.
    return importlib.import_module("widthlab.data.equations.burgers_file")


def _circle(size: int) -> np.ndarray:
    return np.linspace(0, 2 * np.pi, size, endpoint=False)
