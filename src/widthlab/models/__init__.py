"""The neural operators. A new one is one file and one line in this table."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from widthlab.models.model import Model

MODELS = {
    "don": "widthlab.models.don:Don",
    "fno": "widthlab.models.fno:Fno",
}


def model_class(name: str) -> type["Model"]:
    """A model's settings, abilities and cost. A name that is not in the table is a user's."""
    return pkgutil.resolve_name(MODELS.get(name, "widthlab.models.own:OwnModel"))
