"""What a job is given beside its spec."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline_lib.engine.artifact import CACHE, Artifact, Code, Record, side_file
from pipeline_lib.engine.hashes import digest
from pipeline_lib.engine.watch import Watch
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json
from pipeline_lib.settings import Device

if TYPE_CHECKING:
    import torch


class Order(Record):
    """A job as it lies in the cache, for whichever process or node runs it."""

    step: Code
    plugins: list[Code]
    spec: dict[str, Any]
    inputs: list[Artifact]
    output: Path
    subject: str
    device: Device = "auto"
    libraries: list[str] = []

    @classmethod
    def read(cls, stem: str) -> "Order":
        return cls.model_validate(read_json(side_file("specs", stem)))


@dataclass(frozen=True)
class Job:
    output: Path
    input_checksums: dict[str, str]
    watch: Watch
    device_setting: Device

    def device(self) -> "torch.device":
        """It is an error if the job has a GPU that torch cannot use."""
        import torch

        from pipeline_lib.hardware.usable import count_usable_gpus

        return torch.device("cuda" if count_usable_gpus(self.device_setting) else "cpu")

    def resume_file(self) -> Path:
        """Where to keep unfinished work. Call it once the user's code has read what it needs."""
        sources = digest([self.input_checksums, self.watch.opened])[:8]
        return CACHE / "resume" / f"{Artifact(path=self.output).stem}-{sources}.safetensors"


def check_unchanged(what: object, planned: str, present: str) -> None:
    if planned != present:
        raise PerturblabError(f"{what} changed after this run was planned. Run again.")
