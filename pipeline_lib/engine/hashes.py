"""Hashes of files, remembered by size, times and inode, as git's index does."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline_lib.engine.artifact import CACHE
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import json_bytes, read_json, write_bytes

INDEX = CACHE / "hashes.json"
# Some file systems keep times to two seconds, so a file this new could change again unnoticed.
SETTLED_NANOSECONDS = 2 * 10**9


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _unreadable(path: object, error: OSError) -> PerturblabError:
    return PerturblabError(f"Cannot read {path}: {error.strerror}.")


def sha256(path: str | Path) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            total = hashlib.sha256()
            while block := file.read(2**18):
                total.update(block)
            return total.hexdigest()
    except OSError as error:
        raise _unreadable(path, error) from error


@dataclass(frozen=True)
class Stamp:
    """What the file system says about some files of one folder, without reading them."""

    folder: Path
    names: Sequence[str]
    size: int
    signature: str
    is_settled: bool

    @classmethod
    def of(cls, folder: Path, names: Sequence[str]) -> "Stamp":
        facts, size, newest, prefix = [], 0, 0, f"{folder}/"
        try:
            for name in names:
                stat = os.stat(prefix + name)  # noqa: PTH116  Path objects would triple the time.
                facts.append((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))
                size, newest = size + stat.st_size, max(newest, stat.st_ctime_ns)
        except OSError as error:
            raise _unreadable(error.filename, error) from error
        is_settled = time.time_ns() - newest > SETTLED_NANOSECONDS
        return cls(folder, names, size, digest([names, facts]), is_settled)


class Hashes:
    def __init__(self) -> None:
        self._known: dict[str, list[str]] = {}
        self._learned = False
        with suppress(PerturblabError):
            self._known = read_json(INDEX).get("hashes", {})

    def _recall(self, name: str, stamp: Stamp) -> str | None:
        signature, content = self._known.get(name, ("", ""))
        return content if signature == stamp.signature else None

    def _learn(self, name: str, stamp: Stamp, content: str) -> str:
        if stamp.is_settled:
            self._known[name], self._learned = [stamp.signature, content], True
        return content

    def of_file(self, path: Path) -> str:
        """Its SHA-256."""
        name, stamp = str(path), Stamp.of(path.parent, [path.name])
        return self._recall(name, stamp) or self._learn(name, stamp, sha256(path))

    def of_files(self, stamp: Stamp) -> str:
        """One hash of the files' names and contents."""
        name = f"{stamp.folder}/"
        if known := self._recall(name, stamp):
            return known
        return self._learn(name, stamp, digest({n: sha256(name + n) for n in stamp.names}))

    def save(self) -> None:
        """The index only saves time, so a cache that cannot be written goes without."""
        if self._learned:
            with suppress(PerturblabError):
                write_bytes(INDEX, json_bytes({"hashes": self._known}), durable=False)
