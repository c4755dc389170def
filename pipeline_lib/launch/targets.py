"""What the targets on a command line ask for, and the plan of each."""

import difflib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline_lib.config import Config
from pipeline_lib.engine.artifact import CACHE, Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.engine.hashes import digest
from pipeline_lib.errors import PerturblabError
from pipeline_lib.reporting.publication import Publication, PublishedStudy
from pipeline_lib.studies.registry import STUDIES
from pipeline_lib.studies.study import Outputs

ALL = "all"
TABLE_FILE = re.compile(r"results/(?P<name>[^/]+)/tables/(?P<id>[^/]+)\.(csv|md|tex)")


@dataclass(frozen=True)
class Request:
    study: str
    table: str | None = None
    """With none, the whole study."""


def _table_request(target: str, config: Config) -> Request | None:
    if not (match := TABLE_FILE.fullmatch(os.path.relpath(target))):
        return None
    if match["name"] != config.name:
        raise PerturblabError(
            f"{target} is not a result of this config, whose `name` is {config.name!r}."
        )
    studies = {id: study.name for study in STUDIES.values() for id in study.table_ids}
    if match["id"] not in studies:
        close = difflib.get_close_matches(match["id"], studies, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise PerturblabError(f"There is no table {match['id']!r}.{hint}")
    return Request(studies[match["id"]], match["id"])


def requests_of(target: str, config: Config) -> list[Request]:
    """Anything but a study or a table, such as a file in the cache, is looked for in `studies`."""
    if target in STUDIES:
        return [Request(target)]
    if table := _table_request(target, config):
        return [table]
    return [Request(study) for study in config.default_studies]


def is_result_file(target: str, config: Config) -> bool:
    is_report = os.path.relpath(target) == f"results/{config.name}/report.html"
    return is_report or bool(_table_request(target, config))


def _settings_hash(config: Config, study: str) -> str:
    return digest([config.section(study).model_dump(mode="json"), config.compute.precision])


class Plan:
    """One config's jobs. A study is planned when it is first asked for."""

    def __init__(self, config: Config) -> None:
        self.config, self.graph = config, Graph()
        self.planned: dict[Request, Outputs] = {}

    def outputs(self, request: Request) -> Outputs:
        if request not in self.planned:
            settings, compute = self.config.section(request.study), self.config.compute
            plan = STUDIES[request.study].plan
            self.planned[request] = plan(self.graph, settings, compute, request.table)
        return self.planned[request]

    def results(self, requests: Iterable[Request]) -> list[Artifact]:
        """The artifacts that go to `results/<name>/`."""
        outputs = [self.outputs(request) for request in requests]
        return [artifact for each in outputs for artifact in (each.rendered, *each.files.values())]

    def cached_file(self, target: str) -> Artifact | None:
        """The artifact that a target names by its path."""
        path = Path(os.path.relpath(target))
        artifact = Artifact(path=path)
        return artifact if path.is_relative_to(CACHE) and artifact in self.graph.tasks else None

    def publication(self, requests: Iterable[Request]) -> Publication:
        config, studies = self.config, {}
        for request in requests:
            outputs = self.outputs(request)
            settings = config.section(request.study).model_dump(mode="json")
            studies[request.study] = PublishedStudy(
                rendered=outputs.rendered,
                files=outputs.files,
                tables_only=bool(request.table),
                key=self.outputs(Request(request.study)).rendered.stem,
                settings=settings | {"data": outputs.source.name},  # What they are, not where.
                data_content=outputs.source.content,
                artifacts=[task.output for task in self.graph.behind(self.results([request]))],
            )
        return Publication(
            name=config.name,
            compute=config.compute,
            studies=studies,
            settings_hashes={study: _settings_hash(config, study) for study in STUDIES},
        )
