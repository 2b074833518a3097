"""One layer of an FNO before its activation: W h + spectral(h) + bias."""

from __future__ import annotations  # or each call would evaluate its pullback's shapes

import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab.config.training import Parametrisation
from widthlab.kernels.products import accumulate, accumulate_complex, product
from widthlab.models.base import Pullback
from widthlab.models.dense import Dense, gradient
from widthlab.models.fourier import Fields, PointTransform, Spectra, Transform
from widthlab.models.parametrisation import initial_weight


class FourierLayer(nn.Module):
    def __init__(self, width: int, modes: int, kind: Parametrisation) -> None:
        super().__init__()
        self.bypass = Dense(width, width, kind, "hidden")
        spectral, self.scale = initial_weight(kind, "spectral", (2, modes, width, width))
        self.spectral = nn.Parameter(spectral)

    def forward(
        self,
        h: Fields,
        source: Transform,
        target: Transform,
        lift: Float[Tensor, "width channel"] | None = None,
    ) -> tuple[Fields, Pullback]:
        """Apply the layer to `h`, or to `lift @ h`; the pullback then gives the lift's gradient.

        A lift is folded into the weights, so the layer works on the few channels of the data.
        """
        own = self.bypass.weight, self.spectral
        bypass_scale, scale, bias = self.bypass.scale, self.scale, self.bypass.bias
        bypass, spectral = own if lift is None else (_fold(weight, lift) for weight in own)
        seen = h
        if isinstance(target, PointTransform):
            picks = target.points[None, :, None].expand(len(h), -1, -1)
            seen = h.gather(2, picks)

        spectra = source.analyse(h, weighted=True)
        mixed = _mix(spectral, spectra, scale)
        mixed[0, 0].add_(bias)  # a bias is the constant mode
        z = product(bypass, seen.flatten(1), bypass_scale).view(-1, *seen.shape[1:])
        target.synthesise(mixed, z)

        def pullback(g: Fields) -> Tensor:
            weights = bypass, spectral
            gradients = [gradient(w) if lift is None else torch.zeros_like(w) for w in weights]
            g_mixed = target.analyse(g)
            gradient(bias).add_(g_mixed[0, 0].sum(1, keepdim=True))
            accumulate(gradients[0], g.flatten(1), seen.flatten(1).t(), bypass_scale)
            accumulate_complex(gradients[1], g_mixed, spectra.mT, scale, conjugate="b")
            if lift is not None:
                return _unfold(own[0], lift, gradients[0]) + _unfold(own[1], lift, gradients[1])
            g_h = product(bypass.t(), g.flatten(1), bypass_scale).view(seen.shape)
            if seen is not h:
                g_h = torch.zeros_like(h).scatter_(2, picks, g_h)
            source.synthesise(_mix(spectral.mT, g_mixed, scale, "a"), g_h, weighted=True)
            return g_h

        return z, pullback


def _mix(
    weight: Float[Tensor, "2 mode out in"], spectra: Spectra, scale: float, conjugate: str = ""
) -> Spectra:
    mixed = spectra.new_zeros(*weight.shape[:3], spectra.shape[3])
    accumulate_complex(mixed, weight, spectra, scale, conjugate)
    return mixed


def _fold(
    weight: Float[Tensor, "*out width"], lift: Float[Tensor, "width channel"]
) -> Float[Tensor, "*out channel"]:
    return product(weight.flatten(0, -2), lift).view(*weight.shape[:-1], -1)


def _unfold(
    weight: Float[Tensor, "*out width"],
    lift: Float[Tensor, "width channel"],
    g: Float[Tensor, "*out channel"],
) -> Float[Tensor, "width channel"]:
    """The pullback of `_fold`."""
    g = g.flatten(0, -2)
    gradient(weight).flatten(0, -2).addmm_(g, lift.t())
    return product(g.t(), weight.flatten(0, -2)).t()
