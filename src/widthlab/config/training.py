"""The keys that decide a training run. config/README.md explains each."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from widthlab.config.base import AnyCase, Count, Listed, Natural, Positive, Real, Settings, Whole

Width = Annotated[Whole, Field(ge=1, le=4096)]
Seed = Annotated[Whole, Field(ge=0, lt=2**31)]
CountOrAll = Annotated[Count | Literal["all"], AnyCase]
Activation = Literal["selu", "tanh", "gelu", "silu", "relu", "softplus"]
Parametrisation = Literal["paper", "standard", "mup"]
DEPTHS = {"don": 3, "fno": 4}
"""The default `depth` of the models that have one."""


class Training(Settings):
    """How a model is built and trained. The defaults are the paper's."""

    steps: Annotated[Whole, Field(ge=1, le=10**8)] = 80_000
    batch_size: CountOrAll = "all"
    points: CountOrAll = "all"
    optimiser: Annotated[Literal["adam", "gd"], AnyCase] = "adam"
    learning_rate: Positive = 1e-3
    schedule: Annotated[Literal["constant", "exponential", "cosine"], AnyCase] = "constant"
    final_rate: Annotated[Positive, Field(le=1)] = 1e-4
    normalise: bool = False
    precision: Annotated[Literal["auto", "fp32"], AnyCase] = "auto"
    threads: Annotated[Count, Field(le=256)] = 1
    log_every: Count = 100
    curvature_steps: Annotated[tuple[Natural, ...], Listed] = ()

    parametrisation: Annotated[Parametrisation, AnyCase] = "paper"
    activation: Annotated[Activation, AnyCase] = "selu"
    depth: Annotated[Count, Field(le=64)] | None = None
    basis: Width | None = None
    frequencies: Annotated[Natural, Field(le=256)] = 0
    modes: Annotated[Count, Field(le=4096)] = 16
    padding: Annotated[Real, Field(ge=0, le=1)] = 0.0

    @property
    def given(self) -> dict[str, Any]:
        """The training keys that were written out, not left to their defaults."""
        return {
            key: getattr(self, key) for key in self.model_fields_set if key in Training.model_fields
        }


class Overrides(Training):
    """Training keys for every model, and for one model alone."""

    don: Training = Training()
    fno: Training = Training()

    @property
    def sections(self) -> dict[str, Training]:
        return {"don": self.don, "fno": self.fno}

    def for_model(self, model: str) -> dict[str, Any]:
        """The keys given for `model`; its own section wins."""
        return self.given | self.sections.get(model, Training()).given


def _factory_alone(entry: Any) -> Any:
    return {"factory": entry} if isinstance(entry, str) else entry


CodeReference = Annotated[str, Field(pattern=r"^.+:\w+$")]
"""`file.py:function` or `package.module:function`."""


class OwnModel(Training):
    """A user's model, with training keys for it alone."""

    factory: CodeReference
    options: dict[str, Any] = {}


OwnModelEntry = Annotated[OwnModel, BeforeValidator(_factory_alone)]
