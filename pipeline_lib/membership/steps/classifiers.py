"""Trains a network of the target's architecture, and stores its outputs."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from pipeline_lib.cache.job import Job, checked_code
from pipeline_lib.config.membership import Descent
from pipeline_lib.errors import PerturblabError
from pipeline_lib.membership.learning import descend, stream
from pipeline_lib.membership.perceptron import Perceptron
from pipeline_lib.membership.steps.loading import Records
from pipeline_lib.models.building import build_network
from pipeline_lib.models.checks import check_model
from pipeline_lib.storage import save_arrays


def train_and_store(job: Job, records: Records, rows: np.ndarray, targets: np.ndarray) -> None:
    """`targets` are the labels or the probabilities to learn on `rows`."""
    settings, features = job.settings, torch.from_numpy(records.features)
    network, classes = settings["network"], int(records.labels.max()) + 1
    random, name = stream(*settings["seed"]), " ".join(map(str, settings["seed"][1:]))
    torch.manual_seed(random.initial_seed())
    model: nn.Module
    if "code" in network:
        builder = checked_code(job.context["builder"], network["code"])
        shape = {"in_features": features.shape[1], "num_classes": classes}
        model = build_network(builder, network["options"], **shape)
        check_model(model.eval(), features, classes, builder)
    else:
        model = Perceptron([features.shape[1], *network["hidden"], classes], random)
    descent, wanted = Descent(**settings["descent"]), torch.from_numpy(targets)
    logits = descend(model, features[rows], wanted, F.cross_entropy, descent, random, name)(
        features
    )
    if not logits.isfinite().all():
        raise PerturblabError(f"The {name} gives a score that is not finite.")
    arrays = {"logits": logits, "probabilities": logits.softmax(1), "trained_on": rows}
    save_arrays(job.output, arrays, settings=settings)
