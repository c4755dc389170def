"""Hashes of code and data."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipeline_lib.errors import PerturblabError
from pipeline_lib.plugins import Plugin, module_file

# These move and describe values but compute none. Settings enter a key as validated values.
PLUMBING = tuple(
    f"pipeline_lib.{name}"
    for name in ("cache", "config", "errors", "files", "plugins", "progress", "storage")
)


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def visible_files(folder: Path) -> Iterator[Path]:
    """Files below `folder`, through links, without hidden ones."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            yield from visible_files(path) if path.is_dir() else [path]


def content_hash(path: Path) -> str:
    """SHA-256 of a file, or of a folder's names and files."""
    try:
        if path.is_dir():
            files = visible_files(path)
            return digest({file.relative_to(path).as_posix(): content_hash(file) for file in files})
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PerturblabError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but skips expressions, which are most of a tree."""
    yield node
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield from _statements(child)


def _is_text(line: ast.AST) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)


@cache
def _syntax(path: Path) -> ast.Module:
    """The module without its comments, layout and docstrings."""
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise PerturblabError(f"{path}, line {error.lineno}: {error.msg}.") from error
    for node in _statements(tree):
        if body := getattr(node, "body", None):
            body[:] = [line for line in body if not _is_text(line)]
    return tree


@cache
def _summary(path: Path, module: str) -> tuple[str, set[str]]:
    """A module's hash, and every name that its imports could stand for."""
    tree, names = _syntax(path), set[str]()
    package = module.split(".") + [""] * (path.name == "__init__.py")
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: -node.level] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            names.update([base, *(f"{base}.{alias.name}" for alias in node.names)])
    return digest(ast.unparse(tree)), names


@cache
def code_version(reference: str) -> str:
    """A hash of `module:function` and of all that it imports from its own package or folder."""
    plugin = Plugin.find(reference)
    package = plugin.module.partition(".")[0] if plugin.installed else ""
    hashes: dict[str, str] = {}
    pending, seen = {plugin.module}, set()
    while pending:
        seen.add(module := pending.pop())
        followed = module.startswith(package) and not module.startswith(PLUMBING)
        if followed and (path := module_file(plugin.root, module)):
            hashes[module], imports = _summary(path, module)
            pending |= imports - seen
    return digest([plugin.function, sorted(hashes.values())])


def check_options(reference: str, options: Iterable[str]) -> None:
    """Refuses a missing function or a misspelt option, as far as the source shows it."""
    plugin = Plugin.find(reference)
    path = module_file(plugin.root, plugin.module)
    assert path is not None
    tree = _syntax(path)
    if not plugin.installed and plugin.function not in ast.unparse(tree):
        raise PerturblabError(f"{path} has no function {plugin.function!r}.")
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == plugin.function:
            known = [argument.arg for argument in node.args.args + node.args.kwonlyargs]
            if not node.args.kwarg and (unknown := sorted(set(options) - set(known))):
                raise PerturblabError(
                    f"{plugin.function} has no option {unknown[0]!r}. It takes: {', '.join(known)}."
                )
