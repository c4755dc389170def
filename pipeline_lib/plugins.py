"""Functions named as `module:function` or `file.py:function`."""

import importlib
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline_lib.errors import PerturblabError

PACKAGE = Path(__file__).resolve().parent
_roots: set[Path] = set()


def library_version(library: str, needed_by: str) -> str:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError as error:
        raise PerturblabError(f"{needed_by} needs `pip install {library}`.") from error


def module_file(root: Path, module: str) -> Path | None:
    base = root.joinpath(*module.split("."))
    candidates = (base / "__init__.py", base.parent / f"{base.name}.py")
    return next((path for path in candidates if path.is_file()), None)


def _prefer(root: Path) -> None:
    """Makes imports find the modules in `root`, though another plugin used the same names."""
    others = _roots - {root}
    _roots.add(root)
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    for name, module in list(sys.modules.items()) if others else ():
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        is_theirs = file and any(file.startswith((f"{o / top}.", f"{o / top}/")) for o in others)
        if is_theirs and top != PACKAGE.name and (module_file(root, top) or (root / top).is_dir()):
            del sys.modules[name]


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
            root, module = path.parent.resolve(), path.stem
            if path.is_file() and re.search(rb"(?m)^\s*from\s*\.", path.read_bytes()):
                while (root / "__init__.py").exists():  # Its relative imports need its package.
                    root, module = root.parent, f"{root.name}.{module}"
        elif module.startswith("pipeline_lib.") or not module_file(root, module):
            top = module.partition(".")[0]
            spec = importlib.util.find_spec(top) if top else None
            if spec and spec.origin:
                root = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
                installed = True
        if not module_file(root, module):
            raise PerturblabError(f"Cannot find the file or module of {reference!r}.")
        return cls(root.resolve(), module, function, installed)

    @property
    def path(self) -> Path:
        path = module_file(self.root, self.module)
        assert path is not None
        return path

    @property
    def home(self) -> Path:
        """The folder of its top package."""
        return self.root / self.module.partition(".")[0]

    @property
    def is_ours(self) -> bool:
        return self.home == PACKAGE

    def load(self) -> Callable[..., Any]:
        if not self.installed:
            _prefer(self.root)
        module = importlib.import_module(self.module)
        if not (module.__file__ and self.path.samefile(module.__file__)):
            raise PerturblabError(f"{self.path} has the name of another module. Rename it.")
        if not hasattr(module, self.function):
            raise PerturblabError(f"{self.path} has no function {self.function!r}.")
        return getattr(module, self.function)
