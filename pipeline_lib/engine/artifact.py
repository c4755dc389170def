"""What a step is, what it is told, and where its files live."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, SerializationInfo, WrapSerializer

CACHE = Path("results/cache")
LOCKS = CACHE / "locks"
# What the cache keeps about each artifact, by folder and suffix.
SIDE_FILES = {"specs": ".json", "logs": ".log", "provenance": ".json", "locks": ""}
KEY_LENGTH = 20
FOR_THE_KEY = "key"
T = TypeVar("T")


def side_file(kind: str, stem: str) -> Path:
    return CACHE / kind / f"{stem}{SIDE_FILES[kind]}"


def share_compile_cache() -> None:
    """Among all jobs and nodes. torch would keep one in each node's temporary folder."""
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(CACHE.absolute() / "torchinductor"))


def resume_files(stem: str) -> list[Path]:
    return sorted((CACHE / "resume").glob(f"{stem}*.safetensors"))


def _left_out_of_the_key(value: Any, serialise: Any, info: SerializationInfo) -> Any:
    return None if info.context == FOR_THE_KEY else serialise(value)


# Marks what a job needs but its result does not depend on: a path, or a name for messages.
Unhashed = Annotated[T, WrapSerializer(_left_out_of_the_key)]


class Record(BaseModel):
    """A typed value that goes to JSON and back."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Artifact(Record):
    """A step's output: `results/cache/<step>/<label>-<key><suffix>`."""

    path: Path

    @property
    def step(self) -> str:
        return self.path.parent.name

    @property
    def label(self) -> str:
        return self.path.name.rpartition("-")[0]

    @property
    def stem(self) -> str:
        return self.path.name[: len(self.label) + 1 + KEY_LENGTH]


class Code(Record):
    """A function that a job loads by name, and the version that the key was made from."""

    reference: str
    version: str


@dataclass(frozen=True)
class Step:
    """A kind of job: a Snakemake rule, and a module with a function `run(spec, job)`."""

    name: str
    module: str
    suffix: str = ".h5"
    is_data: bool = False
    """Data may be deleted to save space. They are read again only when a job needs them."""
    uses_gpu: bool = False
    price: str = ""
    """The `module:function` that says from the spec how long a job takes, unless it is short."""
    is_pinned: bool = False
    """The spec holds the output's checksum, so the code cannot change the output."""


class Spec(Record):
    """All that a job is told, and so all that its key is made from, beside the step's code.

    The artifacts anywhere in it are the job's inputs.
    """

    step: ClassVar[Step]

    @property
    def libraries(self) -> list[str]:
        """Slow imports that the job makes only as it runs. The fork server makes them once."""
        return []

    @property
    def libraries_of_readers(self) -> list[str]:
        """The same for a job that reads this one's output."""
        return []


def find(kind: type[T], value: object) -> Iterator[T]:
    """Every `kind` among the fields of `value`, at any depth."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, BaseModel):
        yield from find(kind, vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from find(kind, item)
