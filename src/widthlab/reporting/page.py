"""Render a page that needs no other file, no script and no network."""

from base64 import b64encode
from pathlib import Path
from struct import unpack_from
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from widthlab import store
from widthlab.reporting import TEMPLATES


def render(template: str, **values: Any) -> str:
    """Fill a template. One that ends in .html extends page.html, and its values are escaped."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=template.endswith(".html"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"inline_png": _inline_png, "inches": _inches}
    return environment.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    with store.atomic(path) as scratch:
        scratch.write_text(render(template, **values), encoding="utf-8")


def _inches(png: bytes) -> float:
    """The width that the figure was drawn at, so that all figures' letters show at one size."""
    pixels, per_metre = (
        unpack_from(">I", png, png.index(tag) + 4)[0] for tag in (b"IHDR", b"pHYs")
    )
    return pixels / per_metre / 0.0254


def _inline_png(png: bytes) -> str:
    return "data:image/png;base64," + b64encode(png).decode()
