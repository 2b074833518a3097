"""Inputs with gaps, such as an obstacle: the gaps are filled, and the model is told where."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from widthlab.data.stored_layout import ATTRIBUTE

ChannelsLast = Float[np.ndarray, "function *grid channel"]


@dataclass(frozen=True)
class InputMasks:
    means: list[float]
    """Each channel's mean over the training functions: a fill that no unit or offset changes."""
    channels: list[list[int]]
    """For each mask, the channels that have their gaps in its places."""

    @classmethod
    def of(cls, training: Float[np.ndarray, "function point channel"]) -> Self:
        sharing: dict[bytes, list[int]] = {}
        for channel in np.flatnonzero((gaps := np.isnan(training)).any(axis=(0, 1))).tolist():
            sharing.setdefault(np.packbits(gaps[..., channel]).tobytes(), []).append(channel)
        return cls(np.nanmean(training, (0, 1), dtype=float).tolist(), list(sharing.values()))

    def fits(self, inputs: ChannelsLast) -> Bool[np.ndarray, " function"]:
        """Whether a function has gaps only in channels where training functions had some."""
        others = np.delete(inputs, [c for channels in self.channels for c in channels], axis=-1)
        return np.isfinite(others).all(axis=tuple(range(1, others.ndim)))

    def apply(self, inputs: ChannelsLast) -> ChannelsLast:
        """The filled channels, followed by the masks: 1 where there is a value, and 0 in a gap."""
        known = np.isfinite(inputs)
        masks = [known[..., channels].all(axis=-1, keepdims=True) for channels in self.channels]
        filled = np.where(known, inputs, np.array(self.means, inputs.dtype))
        return np.concatenate([filled, *masks], axis=-1)

    def undo(self, inputs: ChannelsLast) -> ChannelsLast:
        """The channels as they were given, with NaN in their gaps."""
        given = inputs[..., : len(self.means)].copy()
        for mask, channels in enumerate(self.channels, len(self.means)):
            given[..., channels] = np.where(inputs[..., [mask]] < 0.5, np.nan, given[..., channels])
        return given

    def added_to(self, attrs: Mapping[str, Any]) -> dict[str, str]:
        """The masks join the stored layouts, which every run keeps for its loaded operator."""
        if ATTRIBUTE not in attrs:
            return {}
        return {ATTRIBUTE: json.dumps(json.loads(attrs[ATTRIBUTE]) | {"masks": asdict(self)})}

    @classmethod
    def from_attrs(cls, attrs: Mapping[str, Any]) -> Self | None:
        stored = json.loads(attrs.get(ATTRIBUTE, "{}")).get("masks")
        return cls(**stored) if stored else None
