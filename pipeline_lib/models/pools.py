"""Plans the models of an architecture: one for each seed, or for each of the user's checkpoints."""

import glob
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from safetensors import SafetensorError, safe_open

from pipeline_lib.engine.artifact import Artifact, Code
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import printable
from pipeline_lib.models.settings import BUILT_IN_NETWORKS, Architecture, Training
from pipeline_lib.models.specs import (
    ImportCheckpoint,
    LibraryNetwork,
    Network,
    Normalisation,
    Train,
)
from pipeline_lib.seeds import derive
from pipeline_lib.settings import Compute


@dataclass(frozen=True)
class PlannedModel:
    weights: Artifact
    name: str
    architecture: str
    builder: str
    """The builder's own name, which starts file names. An architecture's name can be edited."""


def find_builder(graph: Graph, builder: str, options: Iterable[str]) -> Code | LibraryNetwork:
    reference = BUILT_IN_NETWORKS.get(builder, builder)
    if ":" in reference:
        return graph.code(reference, options)
    library = reference.partition("/")[0]
    try:
        return LibraryNetwork(reference=reference, library_version=version(library))
    except PackageNotFoundError as error:
        raise PerturblabError(f"{reference} needs `pip install {library}`.") from error


def _network(graph: Graph, architecture: Architecture) -> Network:
    return Network(
        builder=find_builder(graph, architecture.builder, architecture.options),
        options=architecture.options,
        normalisation=Normalisation(mean=architecture.mean, std=architecture.std),
    )


def _short_name(architecture: Architecture) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", re.split("[:/]", architecture.builder)[-1])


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


def _came_from_train(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            notes = file.metadata() or {}
        return "crc32" in notes and "training" in json.loads(notes["settings"])
    except (SafetensorError, OSError, KeyError, ValueError):
        return False


def is_trained_here(architecture: Architecture) -> bool:
    """Whether its models learn from the training split, or did so in an earlier run."""
    return bool(architecture.models) or any(map(_came_from_train, _checkpoint_paths(architecture)))


def trained_models(
    graph: Graph,
    architecture: Architecture,
    images: Artifact,
    *,
    training: Training,
    compute: Compute,
    seed: int,
) -> list[PlannedModel]:
    network, builder = _network(graph, architecture), _short_name(architecture)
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


def imported_models(
    graph: Graph, architecture: Architecture, images: Artifact
) -> list[PlannedModel]:
    """Each checkpoint is checked on `images`."""
    network, builder = _network(graph, architecture), _short_name(architecture)
    models = []
    for path in _checkpoint_paths(architecture):
        graph.user_files.add(path)
        name, content = printable(str(path)), graph.hashes.of_file(path)
        spec = ImportCheckpoint(images=images, network=network, content=content, path=str(path))
        weights = graph.add(spec, label=builder, subject=name)
        models.append(PlannedModel(weights, name, architecture.name, builder))
    return models
