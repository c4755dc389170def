"""A Python file as the statements that can affect a result. It imports only the standard library.

Layout, comments, docstrings and the wording of messages are dropped. What is left is written in a
form of our own, because `ast.dump` and `ast.unparse` change between versions of Python.
"""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from pipeline_lib.errors import PerturblabError

LOGGER = re.compile(r"(.*\.)?_?(log|logger|logging|warnings|get_?logger)", re.IGNORECASE)
LOGGING_METHODS = ("debug", "info", "warn", "warning", "error", "exception", "critical")
# This package passes the words of a message along under these keywords, and nothing else.
MESSAGE_KEYWORDS = ("advice", "doing")


def dotted_name(node: ast.AST) -> str | None:
    """`a.b.c`, if that is all that the node is."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _shows_a_message(call: ast.Call) -> bool:
    if dotted_name(call.func) == "print":
        files = [dotted_name(word.value) for word in call.keywords if word.arg == "file"]
        return files in ([], ["sys.stderr"], ["sys.stdout"])
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in LOGGING_METHODS:
        return False
    owner = call.func.value
    return bool(LOGGER.fullmatch(dotted_name(getattr(owner, "func", owner)) or ""))


def _computes_nothing(node: object) -> bool:
    """A docstring, or a message whose arguments can have no effect of their own."""
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Constant | ast.Call):
        return False
    if isinstance(node.value, ast.Constant):
        return True
    parts = (part for given in (*node.value.args, *node.value.keywords) for part in ast.walk(given))
    effects = ast.Call | ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await
    return _shows_a_message(node.value) and not any(isinstance(part, effects) for part in parts)


class Statement:
    """One statement at the top of a module: its hash, and the names and texts that it uses."""

    def __init__(self, node: ast.stmt, is_ours: bool) -> None:
        self._is_ours = is_ours
        self.names: set[str] = set()
        self.texts: set[str] = set()
        self.digest = hashlib.sha256(ascii(self._form(node, False)).encode()).hexdigest()

    def _form(self, node: object, in_message: bool) -> object:
        if isinstance(node, list):
            return [self._form(item, in_message) for item in node if not _computes_nothing(item)]
        if not isinstance(node, ast.AST):
            return node
        if name := dotted_name(node):
            self.names.add(name)
            return ["name", name]
        if isinstance(node, ast.JoinedStr):
            return "message" if in_message else self._formatted_text(node)
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str):
                if in_message:
                    return "message"
                self.texts.add(node.value)
            return ["constant", node.value]
        # A later Python adds fields, which are empty in code that an earlier one can read.
        return [type(node).__name__] + [
            [field, self._form(value, in_message or self._holds_a_message(node, field))]
            for field, value in sorted(ast.iter_fields(node))
            if value is not None and value != []
        ]

    def _holds_a_message(self, node: ast.AST, field: str) -> bool:
        if isinstance(node, ast.Call):
            return field != "func" and _shows_a_message(node)
        if isinstance(node, ast.keyword):
            return self._is_ours and node.arg in MESSAGE_KEYWORDS
        return isinstance(node, ast.Raise) or (isinstance(node, ast.Assert) and field == "msg")

    def _formatted_text(self, node: ast.JoinedStr) -> object:
        """Versions of Python differ in where they cut the text between two fields."""
        text, parts = "", list[object]()
        for value in node.values:
            if isinstance(value, ast.Constant):
                text += str(value.value)
            else:
                self.texts.add(text)
                text, parts = "", [*parts, text, self._form(value, False)]
        self.texts.add(text)
        return ["formatted", *parts, text]


def _defined_names(node: ast.stmt) -> list[str]:
    """The names that a statement defines, if it does nothing else."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [node.name]
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def _never_runs_on_import(node: ast.stmt) -> bool:
    guards = ("TYPE_CHECKING", "__name__ == '__main__'")
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in guards


def _nested_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it skips expressions, which are most of a tree."""
    yield node
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield from _nested_statements(child)


class Module:
    def __init__(self, source: bytes, path: Path, name: str) -> None:
        try:
            self.tree = ast.parse(source, path)
        except SyntaxError as error:
            raise PerturblabError(f"{path}, line {error.lineno}: {error.msg}.") from error
        self.name, self.is_ours = name, name.partition(".")[0] == "pipeline_lib"
        self._package = name.split(".") + [""] * (path.name == "__init__.py")
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self.effects: list[ast.stmt] = []
        """What runs on import, beside definitions and imports."""
        self.body = [
            node
            for node in self.tree.body
            if not (_computes_nothing(node) or _never_runs_on_import(node))
        ]
        for node in self.body:
            for defined in (names := _defined_names(node)):
                self.definitions[defined].append(node)
            if not names and not isinstance(node, ast.Import | ast.ImportFrom):
                self.effects.append(node)
        self.statement = cache(lambda node: Statement(node, self.is_ours))

    @cached_property
    def imports(self) -> list[tuple[str, str, str]]:
        """For each import anywhere: the name it binds, what that stands for, and what it loads."""
        found = []
        for node in _nested_statements(self.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    meaning = alias.name if alias.asname else top
                    found.append((alias.asname or top, meaning, alias.name))
            elif isinstance(node, ast.ImportFrom):
                parents = self._package[: -node.level] if node.level else []
                base = ".".join(filter(None, [*parents, node.module]))
                for alias in node.names:
                    meaning = base if alias.name == "*" else f"{base}.{alias.name}".lstrip(".")
                    found.append((alias.asname or alias.name, meaning, meaning))
        return found


_parsed = cache(Module)


def read_module(path: Path, name: str) -> Module:
    return _parsed(path.read_bytes(), path, name)
