"""A study of `kind: theory`: the paper's theorems, measured on the networks that they describe."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Self

from pydantic import Field, model_validator

from widthlab.config.base import Listed, Name, Settings, SortedOnce
from widthlab.models.model import Width
from widthlab.studies.config import Problems, Seeds, Widths
from widthlab.studies.theory.settings import (
    Descent,
    Measuring,
    ModelName,
    PaperReading,
    Subsample,
    TheoryDon,
    TheoryFno,
    TheoryJob,
)

Names = Annotated[tuple[Name, ...], Listed]


class Setting(PaperReading):
    """A reading of the paper, and the problems that it is measured on: all, unless listed."""

    problems: Annotated[Names, SortedOnce] | None = None


class Descents(Descent):
    """Where gradient descent runs. It never does with the literal DFT, which is only a control."""

    widths: Annotated[tuple[Width, ...], Listed] | None = None
    problems: Names | None = None


class TheoryStudy(Settings):
    """A grid of measurements: models × settings × widths × seeds."""

    models: Annotated[tuple[ModelName, ...], Listed, SortedOnce] = ("don", "fno")
    widths: Widths = (16, 32, 64, 128, 256, 512)
    seeds: Seeds = (0, 1, 2)
    problems: Problems = Field({"cosines": {}})
    settings: dict[Name, Setting] = Field(
        {"softplus": Setting(activation="softplus")}, min_length=1
    )
    descent: Descents = Descents()
    don: TheoryDon = TheoryDon()
    fno: TheoryFno = TheoryFno()
    subsample: Subsample = Subsample()
    measuring: Measuring = Measuring()

    @model_validator(mode="after")
    def _inputs_fit(self) -> Self:
        dimension = max(network.input_dimension(self.subsample) for network in self.networks)
        if dimension > self.widths[0]:
            raise ValueError(
                f"the input dimension {dimension} (from subsample.sensors = "
                f"{self.subsample.sensors}) is above the width {self.widths[0]}, and the bound on "
                "the first layer's norm (Lemma 5), on which every theorem rests, needs d ≤ m: "
                f"use fewer sensors or widths of at least {dimension}"
            )
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        lists = {f"settings.{name}": setting.problems for name, setting in self.settings.items()}
        for key, names in (lists | {"descent": self.descent.problems}).items():
            if unknown := sorted(set(names or ()) - set(self.problems)):
                raise ValueError(
                    f"{key}.problems names {', '.join(unknown)}, but the study's problems are "
                    f"{', '.join(self.problems)}"
                )
        if len({_reading(setting) for setting in self.settings.values()}) < len(self.settings):
            raise ValueError("two settings have the same activation, first_layer and dft")
        if not any(self.jobs()):
            raise ValueError("every setting has `dft: literal`, which only the FNO can take")
        return self

    @property
    def networks(self) -> list[TheoryDon | TheoryFno]:
        return [getattr(self, model) for model in self.models]

    def jobs(self) -> Iterator[tuple[str, TheoryJob]]:
        """Each job, with the name of its setting."""
        grid = product(self.networks, self.settings.items(), self.widths, self.seeds)
        for network, (name, setting), width, seed in grid:
            if setting.dft not in network.dfts:
                continue
            problems = setting.problems or sorted(self.problems)
            job = TheoryJob(
                reading=_reading(setting),
                network=network,
                width=width,
                seed=seed,
                subsample=self.subsample,
                measuring=self.measuring,
                descents={problem: self._descent(setting, problem, width) for problem in problems},
            )
            yield name, job

    def _descent(self, setting: Setting, problem: str, width: int) -> Descent | None:
        widths, problems = self.descent.widths, self.descent.problems
        chosen = (widths is None or width in widths) and (problems is None or problem in problems)
        if not chosen or setting.dft == "literal":
            return None
        return Descent(**self.descent.model_dump(include=set(Descent.model_fields)))


def _reading(setting: Setting) -> PaperReading:
    return PaperReading(**setting.model_dump(exclude={"problems"}))
