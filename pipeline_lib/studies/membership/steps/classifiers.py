"""Trains a network of the target's architecture."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import CPU, compute_type
from pipeline_lib.models.building import build_network
from pipeline_lib.models.checks import check_model
from pipeline_lib.models.descent import descend
from pipeline_lib.models.specs import Blueprint
from pipeline_lib.models.store import save_model
from pipeline_lib.seeds import stream
from pipeline_lib.studies.membership.specs import Extract, TrainClassifier
from pipeline_lib.studies.membership.steps.loading import StoredRecords


def train_and_store(
    spec: TrainClassifier | Extract,
    records: StoredRecords,
    *,
    rows: np.ndarray,
    targets: np.ndarray,
    output: Path,
) -> None:
    """`targets` are the labels or the probabilities to learn on `rows`."""
    who, features = spec.identity, records.features
    random, name = stream(who.seed, who.role, who.number), f"{who.role} {who.number}"
    torch.manual_seed(random.initial_seed())
    classes = int(records.labels.max()) + 1
    blueprint = Blueprint(network=spec.network, input_shape=features.shape[1:], classes=classes)
    network = build_network(blueprint, random)
    check_model(network.eval(), features, classes=classes, name=spec.network.builder.reference)
    descend(
        network,
        features[rows],
        torch.from_numpy(targets),
        loss=F.cross_entropy,
        settings=spec.descent,
        random=random,
        name=name,
        dtype=compute_type(CPU, spec.precision),
    )
    if not network(features).isfinite().all():
        raise PerturblabError(f"The {name} gives a score that is not finite.")
    settings = spec.model_dump(mode="json")
    save_model(output, network, blueprint, settings=settings, trained_on=rows.tolist())
