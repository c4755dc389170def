"""Step: train one architecture from one seed, resuming after the last finished epoch."""

from pathlib import Path

import torch

from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import best_device, compute_type
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.checks import PROBE_IMAGES, check_accuracy, check_model
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.specs import Train
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import save_model
from pipeline_lib.models.training import Trainer
from pipeline_lib.progress import log
from pipeline_lib.storage import load_weights, save_weights

CHECKED_IMAGES = 1000
# Compiling a network takes minutes, which a short run never earns back.
FEWEST_COMPILED_STEPS = 2000


def _train(trainer: Trainer, unfinished: Path) -> None:
    if unfinished.exists():
        trainer.restore(load_weights(unfinished))
        log.info("Resuming after epoch %d.", trainer.epoch)
    while trainer.epoch < trainer.settings.epochs:
        loss = trainer.run_epoch()
        log.debug("Epoch %d: loss %.4f", trainer.epoch, loss)
        if trainer.epoch < trainer.settings.epochs:
            save_weights(unfinished, trainer.state())


def run(spec: Train, job: Job) -> None:
    data, device = StoredImages(spec.images), best_device()
    torch.manual_seed(spec.seed)
    torch.backends.cudnn.benchmark = True
    blueprint = data.blueprint(spec.network)
    network = build_network(blueprint)
    model = as_model(network, blueprint)
    check_model(model, data.within((0, 1), PROBE_IMAGES), classes=blueprint.classes, name=spec.name)

    steps = spec.training.epochs * len(data.labels) // spec.training.batch_size
    try:
        trainer = Trainer(
            model,
            data.pixels.to(device),
            data.labels.to(device),
            settings=spec.training,
            seed=spec.seed,
            dtype=compute_type(device, spec.precision),
            compiled=device.type == "cuda" and spec.compile and steps >= FEWEST_COMPILED_STEPS,
        )
        _train(trainer, job.resume_file())
    except PerturblabError as error:
        raise PerturblabError(f"Cannot train {spec.name}. {error}") from error

    images = data.within((0, 1), CHECKED_IMAGES)
    check_accuracy(
        Predictor([model], images, device)(images)[0],
        data.labels[:CHECKED_IMAGES],
        name=spec.name,
        advice="Check the labels, train for longer, or change `learning_rate`.",
    )
    save_model(job.output, network, blueprint, settings=spec.model_dump(mode="json"))
