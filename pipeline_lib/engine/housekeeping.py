"""How large the cache is, and what it can do without."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from pipeline_lib.engine.artifact import CACHE, LOCKS, SIDE_FILES, Artifact, resume_files, side_file
from pipeline_lib.engine.graph import Graph, Task
from pipeline_lib.engine.receipts import files_of
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json

# Unfinished writes, and the notes that tell a run's last job what to publish.
SCRATCH = re.compile(r"[^/]+/\.[0-9a-f]{32}\.partial|publications/[0-9a-f]{20}\.json")
SNAKEMAKES_MARK = ".snakemake_timestamp"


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


def entries() -> list[Path]:
    return [path for path in sorted(CACHE.glob("*/*")) if path != LOCKS / "run"]


def _files_below(path: Path) -> Iterator[Path]:
    return (file for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())


def size(paths: Iterable[Path]) -> int:
    return sum(file.stat().st_size for path in paths for file in _files_below(path))


def _ordered_artifacts() -> Iterator[Artifact]:
    """Those that some run ordered. Any other file in the cache is somebody else's."""
    for order in sorted((CACHE / "specs").glob("*.json")):
        with suppress(PerturblabError, KeyError):
            artifact = Artifact(path=read_json(order)["output"])
            if artifact.path.parent.parent == CACHE and artifact.stem == order.stem:
                yield artifact


def _own_files(artifact: Artifact) -> list[Path]:
    try:
        files = [*files_of(artifact.path), artifact.path / SNAKEMAKES_MARK]
    except (PerturblabError, KeyError):
        return []
    return [file for file in files if ".." not in file.parts]


def holds_none_of(tasks: Iterable[Task]) -> bool:
    """Whether the cache lacks all their results. Unrelated configs can share their data."""
    return not any(task.output.path.exists() for task in tasks if not task.spec.step.is_data)


def unneeded(graphs: list[Graph]) -> list[Path]:
    """The files that runs made and that none of `graphs` needs or names."""
    tasks = [task for graph in graphs for task in graph.tasks.values()]
    kept = {task.output for task in tasks}
    # Their receipts lead to the keys of the kept artifacts.
    passed_over = {artifact for task in tasks for artifact in task.passed_over}
    opened = {Path(name) for task in tasks if task.receipt for name in task.receipt.opened}
    named = {path.resolve() for path in opened.union(*(graph.user_files for graph in graphs))}

    files = [
        file
        for path in entries()
        if SCRATCH.fullmatch(path.relative_to(CACHE).as_posix())
        for file in _files_below(path)
    ]
    for artifact in _ordered_artifacts():
        own = _own_files(artifact)
        if artifact in kept or any(file.resolve() in named for file in own):
            continue
        files += [*own, *resume_files(artifact.stem)]
        if artifact not in passed_over:
            files += [side_file(kind, artifact.stem) for kind in SIDE_FILES]
    return [file for file in files if file.is_file()]


def remove(files: Iterable[Path]) -> None:
    """With the folders inside an artifact that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        if file.parent.parent != CACHE:
            with suppress(OSError):
                os.removedirs(file.parent)
