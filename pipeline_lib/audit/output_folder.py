"""The folder that `perturblab audit` writes to. It replaces only what an earlier audit wrote."""

import hashlib
from pathlib import Path
from typing import Any

from pipeline_lib.engine.hashes import sha256
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json, set_aside, write_bytes, write_json

SUMMARY = "audit.json"
OUTPUTS = ("attacks.csv", "records.csv", "report.html", SUMMARY)


def _earlier_summary(folder: Path) -> dict[str, Any] | None:
    try:
        summary = read_json(folder / SUMMARY)
    except PerturblabError:
        return None
    return summary if "leaks" in summary else None


def check_folder(folder: Path, inputs: list[Path]) -> None:
    if {(folder / name).resolve() for name in OUTPUTS} & {path.resolve() for path in inputs}:
        raise PerturblabError(
            f"The results would overwrite an input in {folder}. Choose another folder."
        )
    summary = _earlier_summary(folder)
    checksums = summary.get("checksums", {}) if summary else {}
    for path in (folder / name for name in OUTPUTS if (folder / name).exists()):
        if not summary or (path.name in checksums and sha256(path) != checksums[path.name]):
            raise PerturblabError(
                f"{path} is not as an audit wrote it, and would be overwritten. "
                "Move it, or choose another folder."
            )


def write_folder(folder: Path, files: dict[str, bytes], summary: dict[str, Any]) -> Path | None:
    """An earlier audit with no checksums may have been edited. It goes to the returned path."""
    check_folder(folder, [])
    earlier, place = _earlier_summary(folder), None
    if earlier and "checksums" not in earlier:
        present = [name for name in OUTPUTS if (folder / name).exists()]
        place = set_aside(folder, present, under=folder / "replaced")
    # In this order, whatever an interruption leaves agrees with the summary beside it.
    for name in files:
        (folder / name).unlink(missing_ok=True)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    write_json(folder / SUMMARY, summary | {"checksums": checksums})
    for name, content in files.items():
        write_bytes(folder / name, content)
    return place
