"""An artifact, its key, and where its files live."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline_lib.cache.fingerprint import code_version, digest
from pipeline_lib.files import json_bytes, write_bytes

CACHE = Path("results/cache")
LOCKS = CACHE / "locks"
# What the cache keeps about each artifact, by folder and suffix.
SIDE_FILES = {"specs": ".json", "logs": ".log", "provenance": ".json", "resume": ".safetensors"}


def side_file(kind: str, stem: str) -> Path:
    return CACHE / kind / f"{stem}{SIDE_FILES[kind]}"


@dataclass(frozen=True)
class Step:
    """A kind of job: the `run` function of one module, and the Snakemake rule of the same name."""

    name: str
    module: str
    suffix: str = ".h5"

    def path(self, stem: str = "{stem}") -> str:
        return f"{CACHE}/{self.name}/{stem}{self.suffix}"


@dataclass(frozen=True, eq=False)
class Artifact:
    """`settings` and `inputs` decide the content. `context` (paths, display names) must not."""

    step: Step
    settings: dict[str, Any]
    inputs: Mapping[str, "Artifact"] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    core_seconds: float = 0.0

    @cached_property
    def stem(self) -> str:
        code = code_version(f"{self.step.module}:run")
        inputs = {name: artifact.stem for name, artifact in self.inputs.items()}
        return f"{self.label or self.step.name}-{digest([code, self.settings, inputs])[:20]}"

    @cached_property
    def path(self) -> str:
        return self.step.path(self.stem)

    def write_spec(self) -> None:
        """Writes all that the job needs, so that it never reads the live config."""
        content = json_bytes(
            {
                "module": self.step.module,
                "code": code_version(f"{self.step.module}:run"),
                "settings": self.settings,
                "inputs": {name: artifact.path for name, artifact in self.inputs.items()},
                "context": self.context,
                "output": self.path,
            }
        )
        path = side_file("specs", self.stem)
        if not path.exists() or path.read_bytes() != content:
            write_bytes(path, content, durable=False)


def closure(roots: Iterable[Artifact]) -> dict[str, Artifact]:
    """The roots and all that they are made from, each once, by stem."""
    found: dict[str, Artifact] = {}
    pending = list(roots)
    while pending:
        artifact = pending.pop()
        if artifact.stem not in found:
            found[artifact.stem] = artifact
            pending += artifact.inputs.values()
    return found


def numbered(name: str, artifacts: Iterable[Artifact]) -> dict[str, Artifact]:
    """Inputs that `Job.many` reads back in order."""
    return {f"{name}/{position}": artifact for position, artifact in enumerate(artifacts)}
