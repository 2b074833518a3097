"""Hashes of settings, code and files that change exactly when a result could."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from widthlab import usercode
from widthlab.cache import cache_folder
from widthlab.errors import WidthlabError

_SOURCE = Path(__file__).resolve().parents[2]
_PLUMBING = (
    "widthlab.config",  # settings count by their values
    "widthlab.cache",
    "widthlab.data.download",
    "widthlab.errors",
    "widthlab.store",
    "widthlab.engine.locks",
    "widthlab.training.checkpoint",
    "widthlab.training.progress",
    "widthlab.usercode",
)
"""Modules that cannot change a number."""
_TABLES = ("widthlab", "widthlab.models", "widthlab.data.equations")
"""Packages whose own file only lists what they hold."""
_NOT_BEHAVIOUR = {"annotation", "returns", "type_comment", "type_ignores", "kind", "ctx"}


def digest(*parts: Any) -> str:
    """A short hash of values that JSON can hold; the order of keys does not count."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def code_digest(*references: str) -> str:
    """Hash modules, or users' `file.py:function`, with all that they import from their own tree."""
    trees: dict[str, str] = {}
    for reference in references:
        own = reference.startswith("widthlab.")
        root, module = (_SOURCE, reference.partition(":")[0]) if own else usercode.locate(reference)
        # An installed package lies among the libraries, which never count.
        alone = own or root.name in ("site-packages", "dist-packages")
        pending = [module]
        while pending:
            name = pending.pop()
            file = _source_file(root, name)
            if (
                file
                and not (alone and name.partition(".")[0] != module.partition(".")[0])
                and name not in trees
                and name not in _TABLES
                and not name.startswith(_PLUMBING)
            ):
                trees[name], imports = _parse(file, name)
                pending += imports
    return digest(trees)


def file_digest(path: Path) -> str:
    """Hash a file's contents. A large file is read once for as long as it stays untouched."""
    try:
        status = path.stat()
        key = digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        memo = cache_folder() / "digests" / key
        if memo.exists() and len(known := memo.read_text()) == 64:
            return known
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise WidthlabError(f"Cannot read {path}: {error.strerror}.") from error
    if status.st_size > 2**25:
        with suppress(OSError):  # a read-only cache costs only time
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(found)
    return found


def _source_file(root: Path, module: str) -> Path | None:
    place = root.joinpath(*module.split("."))
    return next((f for f in (place / "__init__.py", place.with_suffix(".py")) if f.is_file()), None)


@cache
def _parse(file: Path, module: str) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise WidthlabError(f"{file}, line {error.lineno}: {error.msg}.") from error
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    return digest(_behaviour(tree)), list(_imports(tree, package))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = (
                package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            )
            base = ".".join(filter(None, [*parents, node.module]))
            yield from filter(None, [base])
            yield from (f"{base}.{alias.name}".lstrip(".") for alias in node.names)


def _behaviour(node: Any) -> Any:
    """A syntax tree without its prose, in a form that all Python versions agree on."""
    if isinstance(node, list):
        return [_behaviour(item) for item in node if not _is_prose(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields: Iterable[tuple[str, Any]] = ast.iter_fields(node)
    if isinstance(node, ast.JoinedStr):  # versions differ in the empty pieces of an f-string
        fields = [("values", [part for part in node.values if getattr(part, "value", None) != ""])]
    kept = {name: _behaviour(value) for name, value in fields if name not in _NOT_BEHAVIOUR}
    return [type(node).__name__, {k: v for k, v in kept.items() if v not in ("None", [])}]


def _is_prose(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
