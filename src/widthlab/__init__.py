"""What does width buy a neural operator?"""

from typing import TYPE_CHECKING, Any

from widthlab.errors import WidthlabError

if TYPE_CHECKING:
    from widthlab.evaluation.operator import load

__version__ = "0.1.0"
__all__ = ["WidthlabError", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that planning and drawing never wait for torch.
    if name == "load":
        from widthlab.evaluation.operator import load

        return load
    raise AttributeError(f"module 'widthlab' has no attribute {name!r}")
