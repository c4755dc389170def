"""The folder that `perturblab audit` writes to. It replaces only what an earlier audit wrote."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline_lib.engine.hashes import sha256
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json, set_aside, write_bytes, write_json

SUMMARY = "audit.json"
# What an audit wrote if its summary has no checksums.
UNCHECKED = ("attacks.csv", "records.csv", "report.html")
OUTPUTS = (SUMMARY, *UNCHECKED, "subgroups.csv")


def _earlier_summary(folder: Path) -> dict[str, Any]:
    try:
        summary = read_json(folder / SUMMARY)
    except PerturblabError:
        return {}
    return summary if "leaks" in summary else {}


def _is_as_written(path: Path, summary: dict[str, Any]) -> bool:
    if "checksums" not in summary:
        return bool(summary) and path.name in (SUMMARY, *UNCHECKED)
    return path.name == SUMMARY or sha256(path) == summary["checksums"].get(path.name)


def _earlier_files(folder: Path) -> list[str]:
    summary, present = _earlier_summary(folder), [n for n in OUTPUTS if (folder / n).exists()]
    for name in present:
        if not _is_as_written(folder / name, summary):
            raise PerturblabError(
                f"{folder / name} is not as an audit wrote it, and would be overwritten. "
                "Move it, or choose another folder."
            )
    return present


@contextmanager
def replacing(folder: Path, inputs: list[Path]) -> Iterator[None]:
    """Moves an earlier audit aside first, so that its verdict never passes for a failed one's.

    After a success it is deleted, unless it has no checksums and so may have been edited.
    """
    if {(folder / name).resolve() for name in OUTPUTS} & {path.resolve() for path in inputs}:
        raise PerturblabError(
            f"The results would overwrite an input in {folder}. Choose another folder."
        )
    if folder.exists() and not folder.is_dir():
        raise PerturblabError(f"{folder} is a file. The results need a folder.")
    if not (present := _earlier_files(folder)):
        yield
        return
    is_checked = "checksums" in _earlier_summary(folder)
    place = set_aside(folder, present, under=folder / "replaced")
    try:
        yield
        if is_checked:
            shutil.rmtree(place)
            with suppress(OSError):  # It may hold other audits.
                place.parent.rmdir()
    finally:
        if place.exists():
            print(f"The earlier audit was moved to {place}")


def write_folder(folder: Path, files: dict[str, bytes], summary: dict[str, Any]) -> None:
    _earlier_files(folder)
    # In this order, whatever an interruption leaves agrees with the summary beside it.
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    write_json(folder / SUMMARY, summary | {"checksums": checksums})
    for name, content in files.items():
        write_bytes(folder / name, content)
