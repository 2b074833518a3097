"""A stored run's network, which predicts in the standard layout and the data's own units."""

import json

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float, Int

from widthlab.data.domain import Domain
from widthlab.data.functions import Scaling, Values
from widthlab.kernels import scope
from widthlab.models.model import Blueprint
from widthlab.models.network import At, build, rows_at_once
from widthlab.models.weights import model_tensors, restore_tensors


class TrainedNetwork:
    def __init__(self, stored: xr.Dataset) -> None:
        labels = {name: stored.attrs[name] for name in ("model", "width", "seed")}
        self.run = Blueprint(**labels, architecture=json.loads(stored.attrs["architecture"]))
        self.domain = Domain.from_json(stored.attrs["domain"])
        self._network = build(self.run, self.domain).eval()
        self._aimed_at = self.domain
        restore_tensors(model_tensors(self._network), stored)
        self.input_scaling, self.output_scaling = (
            Scaling(stored[f"{side}_mean"].values, stored[f"{side}_std"].values)
            for side in ("input", "output")
        )

    @torch.no_grad()
    def predict(
        self,
        inputs: Values,
        domain: Domain,
        points: Int[np.ndarray, "n channel value"] | None = None,
    ) -> Float[np.ndarray, "n channel value"]:
        """Predict everywhere in `domain`, or at `points`, in the layout of `Functions`."""
        network, cpu = self._network, torch.device("cpu")
        if domain is not self._aimed_at:
            network.aim(domain)
            self._aimed_at = domain
        scaled = torch.tensor(self.input_scaling.apply(inputs)).to(next(network.parameters()).real)
        wanted = None if points is None else torch.tensor(points).flatten(1)
        size = min(rows_at_once(network, None if wanted is None else wanted.shape[1], cpu), 1024)
        with scope.fast(cpu):
            parts = [
                network(scaled[rows], None if wanted is None else At(wanted[rows]))
                for rows in (slice(first, first + size) for first in range(0, len(inputs), size))
            ]
        outputs = torch.cat(parts).reshape(len(inputs), domain.output_channels, -1)
        return self.output_scaling.undo(outputs.numpy())
