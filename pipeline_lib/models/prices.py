"""How long jobs on image models take, from a brief timing of each network."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn

from pipeline_lib.data.specs import Prepare
from pipeline_lib.data.steps.prepare import open_sample
from pipeline_lib.engine.artifact import Artifact, find
from pipeline_lib.engine.pricing import Pricing
from pipeline_lib.hardware.devices import compute_type
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.specs import Blueprint, ImportCheckpoint, LibraryNetwork, Network, Train
from pipeline_lib.models.timing import (
    prediction_trial,
    random_images,
    seconds_per_image,
    training_trial,
)
from pipeline_lib.settings import Precision
from pipeline_lib.storage import load_shapes

CIFAR_SHAPE, CIFAR_COUNTS = (3, 32, 32), {"train": 50_000, "test": 10_000}
CLASSES, LARGEST_BATCH = 10, 500


@cache
def _shape_of_unread(described: str) -> tuple[int, ...]:
    spec = Prepare.model_validate_json(described)
    if spec.source.download:  # The download may take long, and every one of images is a CIFAR.
        left = CIFAR_COUNTS[spec.sample.split] - spec.sample.start
        return min(spec.sample.count or left, left), *CIFAR_SHAPE
    images = open_sample(spec)
    return len(images.labels), *images.shape


def sample_shape(images: Artifact, pricing: Pricing) -> tuple[int, ...]:
    """Images, channels, height and width."""
    if images.path.exists():
        return load_shapes(images.path)["image"]
    return _shape_of_unread(pricing.specs[images].model_dump_json())


@dataclass(frozen=True)
class Subject:
    """A network to time. Models that differ only in their weights are one subject."""

    blueprint: str
    device: torch.device

    @classmethod
    def of(cls, network: Network, images: Artifact, pricing: Pricing) -> "Subject | None":
        """None if it would take the user's code, or a library that may download weights."""
        may_download = isinstance(network.builder, LibraryNetwork) and bool(network.options)
        is_harmless = pricing.is_built_in(network) and not may_download
        if network.builder.reference.startswith("hf/") or not (
            is_harmless or pricing.may_run_users_code
        ):
            return None
        shape = sample_shape(images, pricing)[1:]
        blueprint = Blueprint(network=network, input_shape=shape, classes=CLASSES)
        return cls(blueprint.model_dump_json(), pricing.device)

    @property
    def shape(self) -> tuple[int, ...]:
        return Blueprint.model_validate_json(self.blueprint).input_shape

    @property
    def probe(self) -> Tensor:
        return random_images(2, self.shape)[0]

    def build(self) -> nn.Module:
        blueprint = Blueprint.model_validate_json(self.blueprint)
        return as_model(build_network(blueprint), blueprint)


@cache
def predicting(subject: Subject) -> tuple[float, float]:
    """The seconds that it takes to load a model, and then for each image."""
    start = time.perf_counter()
    predict = Predictor([subject.build()], subject.probe, subject.device)
    loading, batch = time.perf_counter() - start, min(predict.chunks.size, LARGEST_BATCH)
    return loading, seconds_per_image(prediction_trial(predict), subject.shape, batch)


@cache
def training_seconds(subject: Subject, precision: Precision, batch: int) -> float:
    """For each image."""
    trial = training_trial(subject.build(), subject.device, compute_type(subject.device, precision))
    return seconds_per_image(trial, subject.shape, batch)


def over_networks(
    networks: list[Network], images: Artifact, pricing: Pricing, *, each: Callable[[Subject], float]
) -> float | None:
    """The seconds to load the networks, and to spend `each` of them on every image."""
    loading = per_image = 0.0
    for network in networks:
        if not (subject := Subject.of(network, images, pricing)):
            return None  # Before the data are read for their size.
        loading, per_image = loading + predicting(subject)[0], per_image + each(subject)
    return loading + per_image * sample_shape(images, pricing)[0]


def over_models(
    models: list[Artifact], images: Artifact, pricing: Pricing, *, each: Callable[[Subject], float]
) -> float | None:
    networks = [next(find(Network, pricing.specs[model])) for model in models]
    return over_networks(networks, images, pricing, each=each)


def train(spec: Train, pricing: Pricing) -> float | None:
    def each(subject: Subject) -> float:
        once = training_seconds(subject, spec.precision, spec.training.batch_size)
        return spec.training.epochs * once

    return over_networks([spec.network], spec.images, pricing, each=each)


def import_checkpoint(spec: ImportCheckpoint, pricing: Pricing) -> float | None:
    return over_networks([spec.network], spec.images, pricing, each=lambda s: predicting(s)[1])
