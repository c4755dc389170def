"""How large the cache is, and what it can do without."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from pipeline_lib.cache.artifact import CACHE, LOCKS
from pipeline_lib.errors import PerturblabError


def lock_folder() -> BaseFileLock:
    """The kernel drops this lock when its holder dies, so it is never stale."""
    lock = FileLock(LOCKS / "run", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PerturblabError(
            "Another run is using this folder. Wait for it, or stop it."
        ) from None
    return lock


def entries() -> Iterator[Path]:
    """Every artifact and side file."""
    return (path for path in sorted(CACHE.glob("*/*")) if path != LOCKS / "run")


def size(paths: Iterable[Path]) -> int:
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sum(file.stat().st_size for file in files if file.is_file())


def unneeded(stems: Collection[str]) -> list[Path]:
    return [path for path in entries() if path.name.partition(".")[0] not in stems]


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
