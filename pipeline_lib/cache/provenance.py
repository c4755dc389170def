"""Where, when and how fast each artifact was made."""

import platform
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pipeline_lib.cache.artifact import side_file
from pipeline_lib.files import read_json, write_json

LIBRARIES = ("perturblab", "torch", "numpy", "scikit-learn", "snakemake")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _commit() -> str:
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return ""
    git = ["git", "--no-optional-locks", "-C", str(checkout)]
    head = subprocess.run([*git, "rev-parse", "--short", "HEAD"], capture_output=True, text=True)
    edits = subprocess.run([*git, "status", "--porcelain", "pipeline_lib"], capture_output=True)
    return head.stdout.strip() + ("+edits" if edits.stdout else "")


def record(stem: str, seconds: float) -> None:
    torch = sys.modules.get("torch")
    on_gpu = torch and torch.cuda.is_initialized()
    write_json(
        side_file("provenance", stem),
        {
            "seconds": seconds,
            "date": datetime.now(UTC).date().isoformat(),
            "hardware": torch.cuda.get_device_name() if torch and on_gpu else processor(),
            "commit": _commit(),
            "versions": [f"Python {platform.python_version()}"]
            + [
                f"{name} {found.version}"
                for name in LIBRARIES
                for found in distributions(name=name)
            ],
        },
    )


def summarise(stems_by_step: dict[str, list[str]]) -> dict[str, Any]:
    """Jobs, time and hardware per step, and every commit and version that took part."""
    stages, records = [], []
    for step, stems in stems_by_step.items():
        paths = [side_file("provenance", stem) for stem in stems]
        found = [read_json(path) for path in paths if path.exists()]
        records += found
        stages.append(
            {
                "step": step,
                "jobs": len(stems),
                "seconds": round(sum(record["seconds"] for record in found)),
                "hardware": sorted({record["hardware"] for record in found}),
            }
        )
    return {
        "stages": stages,
        "dates": sorted({record["date"] for record in records}),
        "commits": sorted({record["commit"] for record in records} - {""}),
        "versions": sorted({entry for record in records for entry in record["versions"]}),
    }
