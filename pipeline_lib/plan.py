"""From settings to the artifacts that they need. Nothing here imports torch."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pipeline_lib.cache.artifact import Artifact, Step, closure
from pipeline_lib.cache.fingerprint import content_hash
from pipeline_lib.config import Config
from pipeline_lib.data.known import DOWNLOAD, Source
from pipeline_lib.decomposition import plan as decomposition
from pipeline_lib.decomposition import planner, pools
from pipeline_lib.membership import plan as membership
from pipeline_lib.reporting import TEMPLATES

RENDER = {
    study: Step(f"render_{study}", f"pipeline_lib.reporting.{study}.render", "")
    for study in ("decomposition", "membership")
}
STEPS = {
    step.name: step
    for step in (
        DOWNLOAD,
        planner.PREPARE,
        pools.TRAIN,
        pools.ADOPT,
        planner.TUNE,
        planner.ATTACK,
        planner.EVALUATE,
        planner.GEOMETRY,
        planner.EXPORT,
        RENDER["decomposition"],
        membership.TABULATE,
        membership.CLASSIFY,
        membership.DEFEND,
        membership.RELEASE,
        membership.EXTRACT,
        membership.SMOOTH,
        membership.AUDIT,
        RENDER["membership"],
    )
}


@dataclass(frozen=True)
class Study:
    rendered: Artifact
    """A folder of tables, figures and claims."""
    files: dict[str, Artifact]
    """Artifacts that are copied to `results/<name>/`, by their path there."""

    @property
    def outputs(self) -> list[Artifact]:
        return [self.rendered, *self.files.values()]

    def stems_by_step(self) -> dict[str, list[str]]:
        stems = defaultdict(list)
        for stem, artifact in closure(self.outputs).items():
            stems[artifact.step.name].append(stem)
        return {step: stems[step] for step in STEPS if step in stems}


def _rendered(name: str, config: Config, source: Source, inputs: dict[str, Artifact]) -> Artifact:
    settings: dict[str, Any] = {
        # A path says where the data are, not what they are.
        "study": getattr(config, name).model_dump(mode="json") | {"data": source.name},
        "content": source.content,
        "templates": content_hash(TEMPLATES),
    }
    return Artifact(RENDER[name], settings, inputs, label=name, core_seconds=10)


def _decomposition(config: Config) -> Study:
    experiments = decomposition.Experiments(planner.Planner(config.decomposition, config.compute))
    results = experiments.results()
    files = {f"perturbations/{name}.h5": file for name, file in experiments.exports().items()}
    if "geometry" in results:
        results["examples"] = next(iter(files.values()))
    return Study(_rendered("decomposition", config, experiments.planner.source, results), files)


def _membership(config: Config) -> Study:
    experiments = membership.Experiments(config.membership)
    results = experiments.results()
    rendered = _rendered("membership", config, experiments.source, results)
    return Study(rendered, {"memguard.h5": results["release"]})


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.studies = {"decomposition": _decomposition(config), "membership": _membership(config)}
        self.artifacts = closure(a for study in self.studies.values() for a in study.outputs)
