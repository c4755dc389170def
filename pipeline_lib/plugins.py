"""Functions named as `module:function` or `file.py:function`."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline_lib.errors import PerturblabError


def module_file(root: Path, module: str) -> Path | None:
    base = root.joinpath(*module.split("."))
    candidates = (base / "__init__.py", base.parent / f"{base.name}.py")
    return next((path for path in candidates if path.is_file()), None)


@dataclass(frozen=True)
class Plugin:
    root: Path
    module: str
    function: str
    installed: bool

    @classmethod
    def find(cls, reference: str) -> "Plugin":
        """Locates the source without running it."""
        module, _, function = reference.rpartition(":")
        root, installed = Path(), False
        if module.endswith(".py"):
            path = Path(module).expanduser()
            root, module = path.parent, path.stem
        elif module.startswith("pipeline_lib.") or not module_file(root, module):
            top = module.partition(".")[0]
            spec = importlib.util.find_spec(top) if top else None
            if spec and spec.origin:
                root = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
                installed = True
        if not module_file(root, module):
            raise PerturblabError(f"Cannot find the file or module of {reference!r}.")
        return cls(root.resolve(), module, function, installed)

    def load(self) -> Callable[..., Any]:
        if not self.installed:
            sys.path.insert(0, str(self.root))
        module = importlib.import_module(self.module)
        expected = module_file(self.root, self.module)
        if not (expected and module.__file__ and expected.samefile(module.__file__)):
            raise PerturblabError(f"{expected} has the name of another module. Rename it.")
        if not hasattr(module, self.function):
            raise PerturblabError(f"{expected} has no function {self.function!r}.")
        return getattr(module, self.function)
