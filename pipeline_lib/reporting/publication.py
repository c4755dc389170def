"""The note that tells a run's last job what `results/<name>/` is to hold."""

from pathlib import Path

from pydantic import JsonValue

from pipeline_lib.engine.artifact import CACHE, KEY_LENGTH, Artifact, Record
from pipeline_lib.engine.hashes import digest
from pipeline_lib.files import write_json
from pipeline_lib.settings import Compute

CLAIM_COLUMNS = ["claim", "holds", "evidence", "verdict"]


class PublishedStudy(Record):
    rendered: Artifact
    files: dict[str, Artifact]
    tables_only: bool
    key: str
    """Of the whole study under this config, whatever part of it was asked for."""
    settings: dict[str, JsonValue]
    data_content: str
    artifacts: list[Artifact]
    """All that took part."""


class Publication(Record):
    name: str
    compute: Compute
    studies: dict[str, PublishedStudy]
    """Those that were asked for."""
    settings_hashes: dict[str, str]
    """Of every study, in the report's order."""

    @property
    def path(self) -> Path:
        return CACHE / "publications" / f"{digest(self.model_dump(mode='json'))[:KEY_LENGTH]}.json"

    def write(self) -> None:
        write_json(self.path, self.model_dump(mode="json"))
