"""Notes the files that the user's code opens or imports in a job, as a compiler notes headers."""

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

from pipeline_lib.engine.code import Reach, file_version
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.linked import linked_hash
from pipeline_lib.errors import PerturblabError
from pipeline_lib.plugins import PACKAGE, Plugin

LIBRARIES = (PACKAGE, Path(sysconfig.get_path("stdlib")))
LIBRARY_FOLDERS = ("site-packages", "dist-packages", "torchinductor")
SYSTEM_FOLDERS = ("dev", "etc", "proc", "run", "sys", "usr")
# These open files from C or Rust, which Python's audit events do not cover.
NATIVE_READERS = ("safetensors", "safetensors.numpy", "safetensors.torch")
WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
# By path, the hash of each file, or None for one that was looked for and not there.
Opened = dict[str, str | None]


def _exists(name: str | Path) -> bool:
    return os.path.isfile(name)  # noqa: PTH113  It never raises, whatever the name.


def fingerprint(path: Path, hashes: Hashes) -> str | None:
    if not _exists(path):
        return None
    if path.suffix == ".py" and "." not in path.stem:
        with suppress(PerturblabError):  # Something that is not valid Python was read as data.
            return file_version(path)
    with suppress(PerturblabError, OSError):
        return linked_hash(path, hashes)
    return hashes.of_file(path) if os.access(path, os.R_OK) else None


class Watch:
    def __init__(self, plugins: Iterable[Plugin], hashes: Hashes) -> None:
        self._plugins = [plugin for plugin in plugins if not plugin.is_ours]
        self._homes = [plugin.home for plugin in self._plugins if plugin.installed]
        self._hashes, self._here = hashes, Path.cwd()
        self._is_users = cache(self._belongs_to_the_user)
        self._outermost: FrameType | None = None
        self._listening = False
        self._read: Opened = {}
        self._named: Opened = {}
        self._written: set[str] = set()

    @property
    def opened(self) -> Opened:
        """So far, without the files that the job itself made."""
        named = {name: found for name, found in self._named.items() if name not in self._written}
        read = {name: found for name, found in self._read.items() if found or not _exists(name)}
        return named | read

    def _belongs_to_the_user(self, name: str) -> bool:
        path = Path(os.path.normpath(self._here / name))
        if any(path.is_relative_to(home) for home in self._homes):
            return True
        if name.startswith("<") or any(part.startswith(LIBRARY_FOLDERS) for part in path.parts):
            return False
        if any(path.is_relative_to(library) for library in LIBRARIES):
            return False
        if path.is_relative_to(self._here):
            return True
        # Libraries keep their settings and downloads in the home folder's hidden ones.
        is_hidden = str(path).startswith(f"{Path.home()}/.")
        return not is_hidden and not set(path.parts[1:2]) & set(SYSTEM_FOLDERS)

    def _called_by_the_user(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self._outermost:
            if self._is_users(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def _short(self, path: str | Path) -> str:
        """Relative inside the working folder, so that the folder can be moved."""
        full = Path(os.path.normpath(Path.cwd() / path))
        return str(full.relative_to(self._here) if full.is_relative_to(self._here) else full)

    def _note(self, file: object, writes: bool = False) -> None:
        if not self._listening or not isinstance(file, str | bytes | os.PathLike):
            return
        self._listening = False  # Hashing opens files too.
        try:
            name = os.fsdecode(file)
            if name.endswith(".pyc"):
                with suppress(ValueError):
                    name = importlib.util.source_from_cache(name)
            if self._is_users(name) and self._called_by_the_user():
                name = self._short(name)
                if writes:
                    self._written.add(name)
                elif name not in self._written and name not in self._read:
                    self._read[name] = fingerprint(Path(name), self._hashes)
        finally:
            self._listening = True

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], writes=bool(arguments[2] & WRITING))

    def _note_named_files(self, options: Iterable[str]) -> None:
        """For other native readers: files that the options or the code that runs name outright."""
        for plugin in self._plugins:
            for text in {*options, *Reach(plugin, whole_files=False).texts}:
                for path in (text, f"{plugin.path.parent}/{text}"):
                    if _exists(path) and self._is_users(path):
                        self._named[self._short(path)] = fingerprint(Path(path), self._hashes)

    def _noting(self, reader: Callable[..., Any]) -> Callable[..., Any]:
        def noted(filename: Any, *arguments: Any, **options: Any) -> Any:
            self._note(filename)
            return reader(filename, *arguments, **options)

        return noted

    def _patch_native_readers(self, patches: ExitStack) -> None:
        import h5py

        open_hdf5 = h5py.File.__init__

        def noted(file: Any, name: Any, mode: str = "r", *arguments: Any, **options: Any) -> None:
            self._note(name, writes=not mode.startswith("r"))
            open_hdf5(file, name, mode, *arguments, **options)

        patches.enter_context(patch.object(h5py.File, "__init__", noted))
        for module in [importlib.import_module(name) for name in NATIVE_READERS]:
            patches.enter_context(patch.object(module, "safe_open", self._noting(module.safe_open)))

    @contextmanager
    def listening(self, options: list[str]) -> Iterator[None]:
        """A job that runs none of the user's code is left alone."""
        with ExitStack() as patches:
            if self._plugins:
                self._note_named_files(options)
                self._patch_native_readers(patches)
                sys.addaudithook(self._hear)
                self._outermost, self._listening = sys._getframe(2), True
            try:
                yield
            finally:
                self._listening = False
