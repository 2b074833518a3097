"""Hashes of settings and code that change exactly when a result could."""

import ast
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from widthlab import usercode
from widthlab.errors import WidthlabError

_SOURCE = Path(__file__).resolve().parents[2]
_PLUMBING = re.compile(
    r"widthlab\.(cache|config|engine|errors|store|usercode|data\.download)(\..*)?"
    r"|widthlab\.training\.(checkpoint|progress|settings)"
)
"""Modules that cannot change a number. Settings count by their values."""
_TABLES = re.compile(r"widthlab(\.(models|data\.equations|training\.(losses|optimisers)))?")
"""Packages whose own file only lists what they hold."""
_WORDLESS = re.compile(r"widthlab\.(data|kernels|models|training)\b.*")
"""Where sentences are only ever messages. Elsewhere they may be the result."""
_SENTENCE = re.compile(r"[A-Za-z]{2}[,.:;]? [A-Za-z]")
_NOT_BEHAVIOUR = {"annotation", "returns", "type_comment", "type_ignores", "kind", "ctx", "msg"}


class _Module(NamedTuple):
    digest: str
    imports: list[str]
    settings: set[str]


def digest(*parts: Any) -> str:
    """A short hash of values that JSON can hold; the order of keys does not count."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def code_digest(*references: str) -> str:
    """Hash modules, or users' `file.py:function`, with all that they import from their own tree."""
    return digest({name: module.digest for name, module in _modules(references).items()})


@cache
def settings_read(*references: str) -> set[str]:
    """The names that follow `settings.` or `training.` in that code."""
    return {name for module in _modules(references).values() for name in module.settings}


def _modules(references: Iterable[str]) -> dict[str, _Module]:
    found: dict[str, _Module] = {}
    for reference in references:
        own = reference.startswith("widthlab.")
        root, first = (_SOURCE, reference.partition(":")[0]) if own else usercode.locate(reference)
        # An installed package lies among the libraries, which never count.
        alone = own or root.name in ("site-packages", "dist-packages")
        pending, seen = [first], set()
        while pending:
            seen.add(name := pending.pop())
            foreign = alone and name.partition(".")[0] != first.partition(".")[0]
            if foreign or _TABLES.fullmatch(name) or _PLUMBING.fullmatch(name):
                continue
            imports = [] if own else [name.rpartition(".")[0]]  # a package runs before its modules
            if file := _source_file(root, name):
                found[name] = _parse(file, name)
                imports += found[name].imports
            pending += set(filter(None, imports)) - seen
    return found


def _source_file(root: Path, module: str) -> Path | None:
    place = root.joinpath(*module.split("."))
    return next((f for f in (place / "__init__.py", place.with_suffix(".py")) if f.is_file()), None)


@cache
def _parse(file: Path, module: str) -> _Module:
    try:
        tree = ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise WidthlabError(f"{file}, line {error.lineno}: {error.msg}.") from error
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    nodes = list(ast.walk(tree))
    return _Module(
        digest(_behaviour(tree, wordless=bool(_WORDLESS.fullmatch(module)))),
        list(_imports(nodes, package)),
        {
            node.attr
            for node in nodes
            if isinstance(node, ast.Attribute) and _is_settings(node.value)
        },
    )


def _imports(nodes: list[ast.AST], package: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = (
                package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            )
            base = ".".join(filter(None, [*parents, node.module]))
            yield from filter(None, [base])
            yield from (f"{base}.{alias.name}".lstrip(".") for alias in node.names)


def _behaviour(node: Any, wordless: bool) -> Any:
    """A syntax tree without its prose, in a form that all Python versions agree on."""
    if isinstance(node, list):
        return [_behaviour(item, wordless) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return ["Raise", _behaviour(node.exc.func, wordless)]
    if wordless and _is_sentence(node):
        return "message"
    fields: Iterable[tuple[str, Any]] = ast.iter_fields(node)
    if isinstance(node, ast.JoinedStr):  # versions differ in the empty pieces of an f-string
        fields = [("values", [part for part in node.values if getattr(part, "value", None) != ""])]
    kept = {key: _behaviour(value, wordless) for key, value in fields if key not in _NOT_BEHAVIOUR}
    return [type(node).__name__, {k: v for k, v in kept.items() if v not in ("None", [])}]


def _is_settings(node: ast.AST) -> bool:
    return getattr(node, "id", getattr(node, "attr", None)) in ("settings", "training")


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_sentence(node: ast.AST) -> bool:
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    texts = (part.value for part in parts if isinstance(part, ast.Constant))
    return any(isinstance(text, str) and _SENTENCE.search(text) for text in texts)
