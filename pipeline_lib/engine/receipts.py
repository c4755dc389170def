"""What each artifact was made from, and where, when and how fast."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pipeline_lib.engine.artifact import Artifact, Record, side_file
from pipeline_lib.engine.hashes import Hashes, digest
from pipeline_lib.files import read_json, write_json
from pipeline_lib.plugins import PACKAGE

LIBRARIES = ("perturblab", "torch", "numpy", "scikit-learn", "snakemake")
# An artifact that is a folder lists its other files in this one.
SUMMARY = "summary.json"


class Receipt(Record):
    checksum: str
    inputs: dict[str, str]
    """The checksum of each input that the job read, by its stem."""
    opened: dict[str, str | None]
    """The user's files that the job opened, with their hashes."""
    seconds: float
    date: str
    hardware: str
    commit: str
    versions: list[str]


def files_of(path: Path) -> list[Path]:
    """The files that make up an artifact."""
    if not path.is_dir():
        return [path]
    return [path / name for name in (*read_json(path / SUMMARY)["files"], SUMMARY)]


def checksum(artifact: Artifact, hashes: Hashes) -> str:
    return digest([hashes.of_file(file) for file in files_of(artifact.path)])


def read_receipt(artifact: Artifact) -> Receipt | None:
    """An artifact with no whole receipt counts as not made."""
    try:
        return Receipt.model_validate(read_json(side_file("provenance", artifact.stem)))
    except ValueError:
        return None


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _commit() -> str:
    if not ((PACKAGE.parent / ".git").exists() and shutil.which("git")):
        return ""
    git = ["git", "--no-optional-locks", "-C", str(PACKAGE.parent)]
    head = subprocess.run([*git, "rev-parse", "--short", "HEAD"], capture_output=True, text=True)
    edits = subprocess.run([*git, "status", "--porcelain", PACKAGE.name], capture_output=True)
    return head.stdout.strip() + ("+edits" if edits.stdout else "")


def write_receipt(
    artifact: Artifact, *, inputs: dict[str, str], opened: dict[str, str | None], seconds: float
) -> None:
    torch = sys.modules.get("torch")
    on_gpu = torch and torch.cuda.is_initialized()
    libraries = [f"{n} {found.version}" for n in LIBRARIES for found in distributions(name=n)]
    receipt = Receipt(
        checksum=checksum(artifact, Hashes()),
        inputs=inputs,
        opened=opened,
        seconds=seconds,
        date=datetime.now(UTC).date().isoformat(),
        hardware=torch.cuda.get_device_name() if torch and on_gpu else processor(),
        commit=_commit(),
        versions=[f"Python {platform.python_version()}", *libraries],
    )
    write_json(side_file("provenance", artifact.stem), receipt.model_dump())


def summarise(artifacts: Iterable[Artifact]) -> dict[str, Any]:
    """Jobs, time and hardware per step, and every commit and version that took part."""
    by_step: dict[str, list[Receipt]] = {}
    for artifact in artifacts:
        if receipt := read_receipt(artifact):
            by_step.setdefault(artifact.step, []).append(receipt)
    receipts = [receipt for found in by_step.values() for receipt in found]
    return {
        "stages": [
            {
                "step": step,
                "jobs": len(found),
                "seconds": round(sum(receipt.seconds for receipt in found)),
                "hardware": sorted({receipt.hardware for receipt in found}),
            }
            for step, found in by_step.items()
        ],
        "dates": sorted({receipt.date for receipt in receipts}),
        "commits": sorted({receipt.commit for receipt in receipts} - {""}),
        "versions": sorted({entry for receipt in receipts for entry in receipt.versions}),
    }
