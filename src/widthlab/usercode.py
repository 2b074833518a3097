"""Find and import the function that a config entry names."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from widthlab.errors import WidthlabError


def locate(reference: str) -> tuple[Path, str]:
    """Return the folder to import from and the module's name, without running anything."""
    place = reference.rpartition(":")[0]
    if place.endswith(".py"):
        file = Path(place).expanduser().resolve()
        if not file.is_file():
            raise WidthlabError(f"{reference}: there is no file {file}.")
        return file.parent, file.stem
    package = place.partition(".")[0]
    if Path(package).is_dir() or Path(f"{package}.py").is_file():
        return Path.cwd(), place
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise WidthlabError(f"{reference}: Python finds no module {package}.")
    return Path(spec.origin).parents[bool(spec.submodule_search_locations)], place


def function(reference: str) -> Callable[..., Any]:
    """Import `file.py:function` or `package.module:function`."""
    folder, name = locate(reference)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise WidthlabError(f"{reference} cannot be imported: {error}") from error
    if folder not in Path(getattr(module, "__file__", None) or "").resolve().parents:
        raise WidthlabError(f"{reference}: another module is also called {name}; rename yours.")
    found = getattr(module, reference.rpartition(":")[2], None)
    if not callable(found):
        raise WidthlabError(f"{reference}: {module.__file__} has no such function.")
    return found
