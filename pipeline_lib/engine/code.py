"""The version of a function: a hash of the code that it reaches, found without running any.

In this package that is each function, class or constant that it names, and what those name in turn.
A file of the user's counts whole, with the files that it imports.
"""

import ast
import hashlib
from collections.abc import Iterable
from pathlib import Path

from pipeline_lib.engine.syntax import Module, read_module
from pipeline_lib.errors import PerturblabError
from pipeline_lib.plugins import PACKAGE, Plugin, module_file

# These find, move and describe values, but compute none. Settings enter keys as values.
PLUMBING = ("engine", "errors", "files", "plugins", "progress", "settings")
# The arguments of attacks and their parts that are no options.
GIVEN_BY_US = ("problem", "state", "images", "logits", "gradient", "direction")


class Reach:
    """With `whole_files` off, the user's files too count only as far as they are reached."""

    def __init__(self, plugin: Plugin, whole_files: bool = True) -> None:
        self.plugin, self.whole_files = plugin, whole_files
        self.parts: set[str] = set()
        self.texts: set[str] = set()
        self._modules: dict[str, Module | None] = {}
        self._followed: set[str] = set()
        self._follow(".".join(filter(None, [plugin.module, plugin.function])))

    @property
    def version(self) -> str:
        parts = [self.plugin.function, *sorted(self.parts)]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _locate(self, name: str) -> Path | None:
        top, *rest = name.split(".")
        if top == PACKAGE.name:
            return None if rest and rest[0] in PLUMBING else module_file(PACKAGE.parent, name)
        is_library = self.plugin.installed and top != self.plugin.module.partition(".")[0]
        return None if is_library else module_file(self.plugin.root, name)

    def _module(self, name: str) -> Module | None:
        """The module of that name, counting all that importing it would do."""
        if name in self._modules:
            return self._modules[name]
        path = self._locate(name)
        module = self._modules[name] = read_module(path, name) if path else None
        if "." in name:
            self._module(name.rpartition(".")[0])
        if module:
            for _, _, loaded in module.imports:
                self._module(loaded)
            if module.is_ours or not self.whole_files:
                self._take(module, module.effects)
            else:
                self._take_whole(module)
        return module

    def _take(self, module: Module, nodes: Iterable[ast.stmt]) -> None:
        statements = [module.statement(node) for node in nodes]
        if statements:
            self.parts.add(" ".join([module.name, *(each.digest for each in statements)]))
        for statement in statements:
            self.texts |= statement.texts
            for name in statement.names:
                self._look_up(module, name)
            # A step's own plugins have versions of their own. A user's can load any by name.
            if not self.plugin.is_ours:
                for text in statement.texts:
                    self._follow_text(text)

    def _take_whole(self, module: Module) -> None:
        self._take(module, module.body)
        used = {n.partition(".")[0] for node in module.body for n in module.statement(node).names}
        for bound, meaning, _ in module.imports:
            if bound not in used:  # It is there for other modules.
                self._follow(meaning)

    def _look_up(self, module: Module, name: str) -> None:
        """Takes what `name`, perhaps dotted, means inside `module`."""
        if (task := f"{module.name}:{name}") in self._followed:
            return
        self._followed.add(task)
        first, dot, rest = name.partition(".")
        self._take(module, module.definitions.get(first, ()))
        for bound, meaning, _ in module.imports:
            if bound == first:
                self.parts.add(f"{module.name} {bound} {meaning}")
                self._follow(meaning + dot + rest)
            elif bound == "*" and first not in module.definitions:
                self._follow(f"{meaning}.{name}")

    def _follow(self, name: str) -> None:
        """Takes a module, or something in one, by its full name."""
        if name in self._followed:
            return
        self._followed.add(name)
        parts = name.split(".")
        for length in range(len(parts), 0, -1):
            if module := self._module(".".join(parts[:length])):
                if length == len(parts):
                    self._take_whole(module)
                else:
                    self._look_up(module, ".".join(parts[length:]))
                return

    def _follow_text(self, text: str) -> None:
        """`pipeline_lib.a.b:f` names a function. The start of a name could become any module."""
        if not text.startswith(f"{PACKAGE.name}."):
            return
        if ":" in text:
            self._follow(text.replace(":", ".").rstrip("."))
            return
        for path in sorted(PACKAGE.rglob("*.py")):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            if name.startswith(text):
                self._follow(name.removesuffix(".__init__"))


def code_version(reference: str) -> str:
    return Reach(Plugin.find(reference)).version


def file_version(path: Path) -> str:
    """Of a Python file that is known only by its path."""
    return Reach(Plugin(path.parent, path.stem, function="", installed=False)).version


def check_options(reference: str, options: Iterable[str]) -> None:
    """Refuses a missing function or a misspelt option, as far as the source shows it."""
    plugin = Plugin.find(reference)
    module = read_module(plugin.path, plugin.module)
    mentioned = plugin.function.encode() in plugin.path.read_bytes()
    if not (plugin.installed or mentioned or any(bound == "*" for bound, *_ in module.imports)):
        raise PerturblabError(f"{plugin.path} has no function {plugin.function!r}.")
    for node in module.definitions.get(plugin.function, ()):
        if isinstance(node, ast.FunctionDef) and not node.args.kwarg:
            known = [argument.arg for argument in node.args.args + node.args.kwonlyargs]
            if unknown := sorted(set(options) - set(known)):
                listed = ", ".join(name for name in known if name not in GIVEN_BY_US) or "none"
                raise PerturblabError(
                    f"{plugin.function} has no option {unknown[0]!r}. It takes: {listed}."
                )
