"""Plans the models of each architecture, and gives them their roles."""

import glob
import re
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pipeline_lib.cache.artifact import Artifact, Step
from pipeline_lib.cache.fingerprint import check_options, code_version, content_hash
from pipeline_lib.config import Compute
from pipeline_lib.config.decomposition import (
    BUILT_IN_NETWORKS,
    EQUATION_2_TABLES,
    SECOND_NETWORK_TABLES,
    Architecture,
    Decomposition,
)
from pipeline_lib.decomposition.cost import seconds_per_image, training_images
from pipeline_lib.errors import PerturblabError

TRAIN = Step("train", "pipeline_lib.decomposition.steps.train", ".safetensors")
ADOPT = Step("adopt", "pipeline_lib.decomposition.steps.adopt", ".safetensors")


@dataclass(frozen=True)
class Model:
    weights: Artifact
    seconds_per_image: float


@dataclass(frozen=True)
class Pool:
    """The first models may be attacked. The rest are held out from every attack."""

    name: str
    attackable: list[Model]
    held_out: list[Model]


def _builder(architecture: Architecture) -> tuple[str, str]:
    """Where the network's code is, and its version."""
    builder = BUILT_IN_NETWORKS.get(architecture.builder, architecture.builder)
    if ":" in builder:
        check_options(builder, architecture.options)
        return builder, code_version(builder)
    library = builder.partition("/")[0]
    try:
        return builder, f"{builder} {version(library)}"
    except PackageNotFoundError as error:
        raise PerturblabError(f"{builder} needs `pip install {library}`.") from error


def _checkpoints(patterns: list[str]) -> list[Path]:
    def natural(path: str) -> list[Any]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]

    paths: list[Path] = []
    for pattern in (Path(pattern).expanduser() for pattern in patterns):
        matches = [str(pattern)] if pattern.is_file() else glob.glob(str(pattern))  # noqa: PTH207
        if not matches:
            raise PerturblabError(f"No checkpoint matches {pattern}.")
        paths += map(Path, sorted(matches, key=natural))
    return paths


def _weights(
    architecture: Architecture,
    study: Decomposition,
    compute: Compute,
    images: dict[str, Artifact],
) -> list[Artifact]:
    builder, code = _builder(architecture)
    described = {"code": code} | architecture.model_dump(include={"options", "mean", "std"})
    context = {"builders": {code: builder}}
    label = re.sub(r"[^A-Za-z0-9]+", "_", re.split("[:/]", builder)[-1])
    cost = seconds_per_image(architecture, study) * training_images(study) * study.training.epochs
    return [
        Artifact(
            ADOPT,
            {"architecture": described, "content": content_hash(path)},
            {"images": images["test"]},
            context | {"path": str(path)},
            label,
        )
        for path in _checkpoints(architecture.checkpoints)
    ] or [
        Artifact(
            TRAIN,
            {
                "architecture": described,
                "training": study.training.model_dump(),
                "precision": compute.precision,
                "seed": [study.seed, label, seed],
            },
            {"images": images["train"]},
            context | {"name": f"{architecture.name} seed {seed}", "compile": compute.compile},
            f"{label}-seed{seed}",
            cost,
        )
        for seed in range(architecture.models or 0)
    ]


def plan_pools(study: Decomposition, compute: Compute, images: dict[str, Artifact]) -> list[Pool]:
    wanted, roles = set(study.wanted), study.roles
    equation_1 = [
        wanted - EQUATION_2_TABLES - SECOND_NETWORK_TABLES,
        wanted & SECOND_NETWORK_TABLES,
    ]
    pools, owners = [], dict[str, str]()
    for position, architecture in enumerate(study.architectures):
        attacked, held_out = (
            (roles.sources, roles.held_out) if wanted & EQUATION_2_TABLES else (0, 1)
        )
        if position < 2 and (equation_1[position] or "transfer_matrix" in wanted):
            attacked = max(attacked, 1 + roles.ensemble)
        weights = _weights(architecture, study, compute, images)
        if len(weights) < attacked + held_out:
            raise PerturblabError(
                f"{architecture.name} has {len(weights)} models, but its roles need "
                f"{attacked + held_out}: {attacked} to attack and {held_out} held out. "
                "Add models, or lower `decomposition.roles`."
            )
        for artifact in weights:
            name = artifact.context.get("path") or artifact.context["name"]
            if artifact.stem in owners:
                raise PerturblabError(f"{name} is the same model as {owners[artifact.stem]}.")
            owners[artifact.stem] = name
        models = [Model(artifact, seconds_per_image(architecture, study)) for artifact in weights]
        pools.append(Pool(architecture.name, models[:attacked], models[attacked:]))
    return pools
