"""The keys of a problem whose data is the user's own. docs/own-data.md explains each."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from widthlab.config.base import AnyCase, Count, Listed
from widthlab.data.splits import SplitSettings


def _one_or_many(value: Any) -> Any:
    # Names may hold spaces and commas, so text is never split. A list's arrays are numbered.
    return [str(value)] if type(value) in (str, int) else value


def _usable_axes(axes: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(axes)) < len(axes) or "sample" not in axes:
        raise ValueError("list sample, and no axis twice")
    return axes


Arrays = Annotated[tuple[str, ...], BeforeValidator(_one_or_many), Field(min_length=1)]
GridArrays = Annotated[Arrays, Field(max_length=3)]
Axis = Annotated[Literal["sample", "t", "x", "y", "z", "channel"], AnyCase]
Axes = Annotated[tuple[Axis, ...], Listed, AfterValidator(_usable_axes)]


class DataFile(SplitSettings):
    """Where the input and output functions are, and how many of them to use."""

    file: Path
    output_file: Path | None = None
    test_file: Path | None = None
    test_output_file: Path | None = None

    input: Arrays = ("input",)
    output: Arrays = ("output",)
    input_grid: GridArrays | None = None
    output_grid: GridArrays | None = None
    times: str | None = None
    test_input: Arrays | None = None
    test_output: Arrays | None = None
    test_output_grid: GridArrays | None = None

    input_axes: Axes | None = None
    output_axes: Axes | None = None

    stride: Count = 1
    time_stride: Count = 1

    @property
    def has_test_set(self) -> bool:
        """Whether the test functions are stored apart from the training functions."""
        return bool(self.test_file or self.test_input)

    @model_validator(mode="after")
    def _whole_test_set(self) -> Self:
        if self.test_file and self.output_file and not self.test_output_file:
            raise ValueError("with output_file and test_file, set test_output_file too")
        if self.test_output_file and not self.test_file:
            raise ValueError("test_output_file needs test_file")
        named = self.test_input or self.test_output or self.test_output_grid
        if named and not self.test_file and not (self.test_input and self.test_output):
            raise ValueError("without test_file, set both test_input and test_output")
        return self
