"""Brings `results/<name>/` in line with one config: `python -m ... PUBLICATION`."""

import filecmp
import hashlib
import shutil
import sys
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from pipeline_lib.cache import provenance
from pipeline_lib.cache.artifact import CACHE, LOCKS
from pipeline_lib.errors import PerturblabError, damaged
from pipeline_lib.files import read_json, write_bytes, write_json
from pipeline_lib.reporting.pages import render
from pipeline_lib.storage import load_arrays

MANIFEST = "run.json"


def _verified(folder: Path, hashes: dict[str, str]) -> dict[str, bytes]:
    contents = {}
    for name, expected in hashes.items():
        path = folder / name
        contents[name] = path.read_bytes() if path.exists() else b""
        if hashlib.sha256(contents[name]).hexdigest() != expected:
            raise damaged(folder, f"{name} in it is missing or changed")
    return contents


def _replace(
    folder: Path, manifest: dict[str, Any], contents: dict[str, bytes], copies: dict[str, Path]
) -> None:
    """Removes the old run's files before any new one appears, and touches no others."""

    def current(name: str) -> bool:
        if not (path := folder / name).is_file():
            return False
        if name in copies:
            return filecmp.cmp(copies[name], path)
        return contents.get(name) == path.read_bytes()

    names = [*contents, *copies]
    stale = [name for name in names if not current(name)]
    for name in copies.keys() & stale:
        load_arrays(copies[name])  # Verifies the checksums.
    old = read_json(folder / MANIFEST)["files"] if (folder / MANIFEST).exists() else []
    for name in {*old} - {*names} | {*stale}:
        if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    write_json(folder / MANIFEST, manifest | {"files": names})
    for name in stale:
        write_bytes(folder / name, copies[name].read_bytes() if name in copies else contents[name])
        if name in copies:
            shutil.copystat(copies[name], folder / name)


def publish(publication: dict[str, Any]) -> Path:
    """Includes each study that the cache holds for this config, whichever target was asked for."""
    studies, contents, copies = {}, dict[str, bytes](), dict[str, Path]()
    for name, study in publication["studies"].items():
        rendered, files = Path(study["rendered"]), {k: Path(v) for k, v in study["files"].items()}
        if all(path.exists() for path in (rendered, *files.values())):
            try:
                summary = read_json(rendered / "summary.json")
            except PerturblabError as error:
                raise damaged(rendered, "summary.json in it is missing or changed") from error
            contents |= _verified(rendered, summary["files"])
            copies |= files
            studies[name] = summary | provenance.summarise(study["stems"])
            studies[name]["yaml"] = yaml.safe_dump(
                {name: summary["study"], "compute": publication["compute"]},
                sort_keys=False,
                default_flow_style=None,
                allow_unicode=True,
            )
    parts = [study["claims_csv"].partition("\n") for study in studies.values()]
    contents["claims.csv"] = f"{parts[0][0]}\n{''.join(part[2] for part in parts)}".encode()
    contents["report.html"] = render(
        "report.html", name=publication["name"], studies=studies
    ).encode()
    kept = ("scale", "departures", "content", "commits", "dates", "versions", "stages", "study")
    facts = {name: {key: study[key] for key in kept} for name, study in studies.items()}
    folder = CACHE.parent / publication["name"]
    _replace(folder, {"compute": publication["compute"], "studies": facts}, contents, copies)
    return folder


if __name__ == "__main__":
    try:
        with FileLock(LOCKS / "publish"):
            print(f"Open {publish(read_json(Path(sys.argv[1]))) / 'report.html'}", file=sys.stderr)
    except (PerturblabError, OSError) as error:
        sys.exit(f"Error: {error}")
