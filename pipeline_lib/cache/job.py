"""What a step is given."""

from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from pipeline_lib.cache.artifact import side_file
from pipeline_lib.cache.fingerprint import code_version, content_hash
from pipeline_lib.errors import PerturblabError


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    inputs: dict[str, Path]
    context: dict[str, Any]
    output: Path

    @property
    def resume(self) -> Path:
        return side_file("resume", self.output.stem)

    def many(self, name: str) -> list[Path]:
        names = takewhile(self.inputs.__contains__, (f"{name}/{n}" for n in count()))
        return [self.inputs[name] for name in names]

    def source(self) -> Path:
        """The user's file or the download that this job reads."""
        if "download" in self.inputs:
            return self.inputs["download"]
        path = Path(self.context["path"])
        _unchanged(path, content_hash(path) == self.settings["content"])
        return path


def checked_code(reference: str, version: str) -> str:
    """`reference`, provided that its code is still what the key was made from."""
    _unchanged(reference, code_version(reference) == version)
    return reference


def _unchanged(what: object, same: bool) -> None:
    if not same:
        raise PerturblabError(f"{what} changed after this run was planned. Run again.")
