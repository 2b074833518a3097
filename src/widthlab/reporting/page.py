"""Render a page that needs no other file, no script and no network."""

from base64 import b64encode
from pathlib import Path
from struct import unpack_from
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from widthlab import store

_SHARED = Path(__file__).parent / "templates"


def write_page(path: Path, templates: Path, **values: Any) -> None:
    """Fill the template that has the name of `path`. In HTML the values are escaped."""
    environment = Environment(
        loader=FileSystemLoader([templates, _SHARED]),
        autoescape=path.suffix == ".html",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"inline_png": _inline_png, "inches": _inches}
    store.write_text(environment.get_template(path.name).render(values), path)


def _inches(png: bytes) -> float:
    """The width that the figure was drawn at, so that all figures' letters show at one size."""
    pixels, per_metre = (
        unpack_from(">I", png, png.index(tag) + 4)[0] for tag in (b"IHDR", b"pHYs")
    )
    return pixels / per_metre / 0.0254


def _inline_png(png: bytes) -> str:
    return "data:image/png;base64," + b64encode(png).decode()
