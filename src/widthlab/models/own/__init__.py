"""A user's model. Its cost is unknown until it is built, so it is taken for a deep MLP."""

from typing import Any

from widthlab.config.base import CodeReference
from widthlab.models.model import Model


class OwnModel(Model):
    network = "widthlab.models.own.network:OwnNetwork"
    scattered = True  # whether this module can is found when it is built

    factory: CodeReference
    options: dict[str, Any] = {}

    @property
    def user_code(self) -> str:
        return self.factory
