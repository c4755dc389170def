"""What the Snakefile needs: the plan, each job's inputs and command, and the start of a run."""

import atexit
import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline_lib import gpus
from pipeline_lib.cache.artifact import CACHE, Artifact, closure, side_file
from pipeline_lib.cache.fingerprint import digest
from pipeline_lib.cache.housekeeping import lock_folder
from pipeline_lib.config import validate
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json, write_json
from pipeline_lib.plan import STEPS, Plan

# -P keeps a file of the user's, such as random.py, from standing in for a library.
PYTHON = f"{shlex.quote(sys.executable)} -P -m"
DATA_STEPS = ("download", "prepare", "tabulate")
LONG_SECONDS = 2 * 3600


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends Snakemake with the message alone. It would print any exception with a traceback."""
    try:
        yield
    except (PerturblabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)


def hold_folder() -> None:
    """Keeps other runs out until this process ends."""
    with plain_errors():
        atexit.register(lock_folder().release)


def captions(stem: str, step: str) -> dict[str, str]:
    """Of a rendered study's tables and figures, for `snakemake --report`."""
    with suppress(PerturblabError):
        return read_json(Path(STEPS[step].path(stem)) / "captions.json")
    return {}


def job_inputs(stem: str) -> list[str]:
    spec = side_file("specs", stem)
    return [str(spec), *dict.fromkeys(read_json(spec)["inputs"].values())]


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:.0f} {unit}"
    return "a minute or two"


def estimate(pending: Iterable[Artifact], cores: int, with_gpus: bool) -> str:
    """What is left to compute, and roughly how long a CPU takes over it."""
    pending = list(pending)
    if not pending:
        return "Everything is cached."
    counts = Counter(artifact.step.name for artifact in pending)
    text = "To compute: " + ", ".join(f"{count} {step}" for step, count in counts.items()) + "."
    if with_gpus:
        return text
    seconds = sum(artifact.core_seconds + 3 for artifact in pending) / min(cores, len(pending))
    text += (
        f"\nWith no GPU, expect {_duration(seconds)} on {cores} cores. That is a rough figure for "
        "AVX2 cores; those with AVX-512 and bf16 need under half."
    )
    if seconds > LONG_SECONDS:
        text += (
            "\nLighter presets: `perturblab run --preset laptop` (an hour or so) "
            "and `perturblab run --preset demo` (minutes)."
        )
    return text


class Launch:
    """One invocation of Snakemake, where it was typed. Cluster jobs make none."""

    def __init__(self, config: Mapping[str, Any], local: bool) -> None:
        self.plan, self.local = Plan(validate(config)), local
        self._settled: dict[str, bool] = {}
        self.gpus = gpus.visible() if local else []
        for artifact in self.plan.artifacts.values():
            artifact.write_spec()

    def is_settled(self, path: str) -> bool:
        """Whether an artifact and all that it was made from are there. Data count as there."""
        if path not in self._settled:
            artifact = self.plan.artifacts[Path(path).name.partition(".")[0]]
            sources = (self.is_settled(source.path) for source in artifact.inputs.values())
            is_data = artifact.step.name in DATA_STEPS
            self._settled[path] = is_data or (Path(path).exists() and all(sources))
        return self._settled[path]

    def outputs(self, *studies: str) -> list[str]:
        """All but the data, which are fetched and read again only if a job needs them."""
        needed = closure(a for study in studies for a in self.plan.studies[study].outputs)
        return [a.path for a in needed.values() if a.step.name not in DATA_STEPS]

    @property
    def gpu_places(self) -> int:
        return len(self.gpus) * self.plan.config.compute.jobs_per_gpu

    @property
    def gpu_flag(self) -> str:
        return f"--jobs-per-gpu {self.plan.config.compute.jobs_per_gpu}" if self.gpus else ""

    def write_publication(self) -> str:
        """Notes what `results/<name>/` is to hold, and returns the note's path."""
        studies = {
            name: {
                "rendered": study.rendered.path,
                "files": {path: artifact.path for path, artifact in study.files.items()},
                "stems": study.stems_by_step(),
            }
            for name, study in self.plan.studies.items()
        }
        config = self.plan.config
        content = {"name": config.name, "compute": config.compute.model_dump(), "studies": studies}
        path = CACHE / "publications" / f"{digest(content)[:20]}.json"
        write_json(path, content)
        return str(path)

    def announce(self, stems: Iterable[str], cores: int) -> str:
        artifacts, study = self.plan.artifacts, self.plan.config.decomposition
        pending = [artifacts[stem] for stem in stems]
        text = estimate(pending, cores, bool(self.gpus) or not self.local)
        if any(artifact.step.name == "attack" for artifact in pending):
            (low, high), epsilon = study.pixel_range, study.attack.epsilon
            text += (
                f"\nEpsilon is {epsilon:.4g} on images in [{low:g}, {high:g}], "
                f"which is {255 * epsilon / (high - low):.3g} of 255 grey levels."
            )
        return text
