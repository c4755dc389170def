"""Plans the models of an architecture: one for each seed, or for each of the user's checkpoints."""

import glob
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from pipeline_lib.engine.artifact import Artifact, Code
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import printable
from pipeline_lib.models.settings import BUILT_IN_NETWORKS, Architecture, Training
from pipeline_lib.models.specs import (
    Checks,
    CompareModels,
    ImportCheckpoint,
    LibraryNetwork,
    Network,
    Normalisation,
    Train,
)
from pipeline_lib.plugins import library_version
from pipeline_lib.seeds import derive
from pipeline_lib.settings import Compute


@dataclass(frozen=True)
class PlannedModel:
    weights: Artifact
    name: str
    architecture: str
    builder: str
    """The builder's own name, which starts file names. An architecture's name can be edited."""
    check: Artifact | None = None
    """Of a model that was not checked as it was stored."""


def find_builder(graph: Graph, builder: str, options: Iterable[str]) -> Code | LibraryNetwork:
    reference = BUILT_IN_NETWORKS.get(builder, builder)
    if ":" in reference:
        return graph.code(reference, options)
    library = reference.partition("/")[0]
    installed = library_version("transformers" if library == "hf" else library, reference)
    return LibraryNetwork(reference=reference, library_version=installed)


def _network(graph: Graph, architecture: Architecture) -> Network:
    return Network(
        builder=find_builder(graph, architecture.builder, architecture.options),
        options=architecture.options,
        normalisation=Normalisation(mean=architecture.mean, std=architecture.std),
    )


def short_name(builder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", re.split("[:/]", builder)[-1])


def _checkpoint_paths(architecture: Architecture) -> list[Path]:
    def natural(path: str) -> list[int | str]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]

    paths: list[Path] = []
    for pattern in (Path(pattern).expanduser() for pattern in architecture.checkpoints):
        matches = [str(pattern)] if pattern.is_file() else glob.glob(str(pattern))  # noqa: PTH207
        if not matches:
            raise PerturblabError(f"No checkpoint matches {pattern}.")
        paths += map(Path, sorted(matches, key=natural))
    return paths


def came_from_train(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            notes = file.metadata() or {}
        return "crc32" in notes and "training" in json.loads(notes["settings"])
    except (SafetensorError, OSError, KeyError, ValueError):
        return False


def is_trained_here(architecture: Architecture) -> bool:
    """Whether its models learn from the training split, or did so in an earlier run."""
    return bool(architecture.models) or any(map(came_from_train, _checkpoint_paths(architecture)))


def trained_models(
    graph: Graph,
    architecture: Architecture,
    images: Artifact,
    *,
    training: Training,
    compute: Compute,
    seed: int,
) -> list[PlannedModel]:
    network, builder = _network(graph, architecture), short_name(architecture.builder)
    # Architectures that differ in anything get unrelated seeds, whatever their names and order.
    identity = architecture.model_dump(include={"builder", "options", "mean", "std"})
    models = []
    for number in range(architecture.models or 0):
        name = f"{architecture.name} seed {number}"
        spec = Train(
            images=images,
            network=network,
            training=training,
            precision=compute.precision,
            seed=derive(seed, json.dumps(identity, sort_keys=True), number),
            compile=compute.compile,
            name=name,
        )
        weights = graph.add(spec, label=f"{builder}-seed{number}", subject=name)
        models.append(PlannedModel(weights, name, architecture.name, builder))
    return models


def import_checkpoint(
    graph: Graph, network: Network, path: Path | None, *, key: str, images: Artifact, checks: Checks
) -> Artifact:
    """With no path, the builder brings its own weights."""
    if path:
        graph.user_files.add(path)
    spec = ImportCheckpoint(
        images=images,
        network=network,
        content=graph.hashes.of_file(path) if path else "",
        path=str(path or ""),
        weights_key=key,
        checks=checks,
    )
    return graph.add(spec, label=short_name(network.builder.reference), subject=checks.name)


def compare_models(graph: Graph, models: list[PlannedModel], may_repeat: int = 0) -> Artifact:
    spec = CompareModels(
        models=[model.weights for model in models],
        names=[model.name for model in models],
        may_repeat=may_repeat,
    )
    return graph.add(spec, label=f"{len(models)}models", subject=f"{len(models)} models")


def imported_models(
    graph: Graph, architecture: Architecture, images: Artifact
) -> list[PlannedModel]:
    """Each checkpoint is checked on `images`."""
    network, builder = _network(graph, architecture), short_name(architecture.builder)
    models = []
    for path in _checkpoint_paths(architecture):
        name = printable(str(path))
        advice = "Check the label order (`classes`) and the normalisation (`mean`, `std`)."
        weights = import_checkpoint(
            graph,
            network,
            path,
            key=architecture.weights_key,
            images=images,
            checks=Checks(name=name, advice=advice),
        )
        models.append(PlannedModel(weights, name, architecture.name, builder))
    return models
