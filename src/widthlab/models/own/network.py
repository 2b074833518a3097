"""A user's torch module as a network."""

import inspect
from copy import deepcopy
from functools import cache

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab import usercode
from widthlab.data.domain import Domain
from widthlab.errors import WidthlabError
from widthlab.models.network import At, Inputs, Network, picked
from widthlab.models.own import OwnModel


class OwnNetwork(Network):
    """`factory(width, input_shape, output_shape, **options)` maps a batch of one to the other.

    A module whose `forward` has an argument `locations` answers at those, wherever they are.
    """

    locations: Float[Tensor, "location coordinate"]

    def __init__(self, settings: OwnModel, width: int, domain: Domain) -> None:
        super().__init__()
        self.name, self.domain = settings.factory, domain
        varying = domain.scattered is not None and not domain.shared
        shapes = domain.input_shape, (domain.output_channels,) if varying else domain.output_shape
        self.module = usercode.function(self.name)(width, *shapes, **settings.options)
        if not isinstance(self.module, nn.Module):
            raise WidthlabError(f"{self.name} should return a torch module, not {self.module!r}.")
        self.located = "locations" in inspect.signature(self.module.forward).parameters
        self.aim(domain)
        with torch.no_grad():  # lazy layers draw their weights here, under the run's seed
            self.eval()(*self._examples(2, 1))
        self.train()
        self.bytes_per_row = cache(self._measure)  # type: ignore[method-assign]

    def forward(self, u: Inputs, at: At | None = None) -> Tensor:
        u = u.clone()  # the module may write to its argument
        if not self.located:
            return picked(self._call(self.domain.output_shape, u), at)
        channels, count = self.domain.output_channels, len(self.locations)
        if at is None:
            everywhere = self.locations.repeat(len(u), 1, 1)
            return self._call((channels, count), u, everywhere).reshape(
                -1, *self.domain.output_shape
            )
        values = self._call((channels, at.points.shape[1]), u, self.locations[at.points % count])
        return values.gather(1, at.points[:, None] // count)[:, 0]

    def aim(self, domain: Domain) -> None:
        if self.located:
            self.locations = nn.Buffer(self._cast(domain.unit_locations()), persistent=False)
        elif domain.scattered is not None and not domain.same_nodes(self.domain):
            raise WidthlabError(
                f"The module of {self.name} answers on fixed points, and these differ between "
                "functions. Give its `forward` a second argument, `locations`."
            )
        self.domain = domain

    def _call(self, shape: tuple[int, ...], u: Inputs, locations: Tensor | None = None) -> Tensor:
        output = self.module(u) if locations is None else self.module(u, locations=locations)
        if output.shape != (expected := (len(u), *shape)):
            raise WidthlabError(
                f"The module of {self.name} turned {tuple(u.shape)} into {tuple(output.shape)}; "
                f"it should give {expected}."
            )
        return output

    def _cast(self, values: Float[np.ndarray, "*shape"]) -> Float[Tensor, "*shape"]:
        weight = next(self.parameters(), torch.empty(0))
        return torch.tensor(values, dtype=weight.dtype.to_real(), device=weight.device)

    def _examples(self, rows: int, points: int | None) -> tuple[Inputs, At | None]:
        u = self._cast(np.random.default_rng(0).standard_normal((rows, *self.domain.input_shape)))
        return u, None if points is None else At(u.new_zeros(rows, points, dtype=torch.long))

    def _measure(self, points: int | None) -> int:
        """Try the module on made-up rows, and leave it and the random state as they were."""
        state, training = deepcopy(self.state_dict()), self.training
        u, at = self._examples(3, points)
        gpus = [u.device] * u.is_cuda

        def trial(u: Inputs) -> tuple[Tensor, int]:
            sizes: list[int] = []
            self.load_state_dict(state)
            with torch.random.fork_rng(gpus), torch.no_grad():
                for weight in self.parameters():  # a layer of zeros would hide what is before it
                    weight.add_(torch.randn_like(weight), alpha=1e-2)
                count = torch.autograd.graph.saved_tensors_hooks(
                    lambda tensor: sizes.append(tensor.nbytes), lambda _: torch.empty(0)
                )
                with count, torch.enable_grad():
                    output = self.train()(u, at and At(at.points[: len(u)])).detach()
            return output, 2 * sum(sizes) + 4 * output.nbytes

        (output, three), (_, two) = trial(u), trial(u[:2])
        beside_others, _ = trial(torch.cat([u[:1], 1 - 2 * u[1:]]))
        self.train(training).load_state_dict(state)
        # With batch statistics, a part of a batch does not give its share of the gradient.
        return max(three - two, 1) if torch.equal(output[0], beside_others[0]) else 0
