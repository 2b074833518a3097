"""Figures as files: the same bytes every time, and none left over from an earlier config."""

from io import BytesIO
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from widthlab import store

SUFFIXES = ("png", "pdf")
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}}


def encoded(figure: Figure, suffix: str = "png", dpi: int = 200) -> bytes:
    """The figure as "png" or "pdf". The same figure gives the same bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format=suffix, dpi=dpi, metadata=_UNDATED[suffix])
    figure.set_layout_engine(None)  # laying out is half the cost, and once is enough
    return buffer.getvalue()


def save(figure: Figure, *paths: Path) -> None:
    """Write the figure to each path, as a PNG or a PDF according to its suffix."""
    for path in paths:
        with store.atomic(path) as scratch:
            scratch.write_bytes(encoded(figure, path.suffix[1:]))


def remove_dropped(folder: Path, names: list[str]) -> None:
    """A figure that the study no longer has would pass for a current one. Users' files stay."""
    record = folder / ".drawn.csv"
    for name in set(store.read_csv(record).figure if record.exists() else []) - set(names):
        for suffix in SUFFIXES:
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)
    store.write_csv(pd.DataFrame({"figure": names}), record)
