"""Step: train one architecture from one seed, resuming after the last finished epoch."""

import torch

from pipeline_lib.cache.job import Job
from pipeline_lib.config.decomposition import Training
from pipeline_lib.decomposition.steps.loading import Data
from pipeline_lib.devices import best_device, compute_type
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.checks import PROBE_IMAGES, check_accuracy, check_model
from pipeline_lib.models.frozen import Predictor
from pipeline_lib.models.training import Trainer
from pipeline_lib.progress import log
from pipeline_lib.seeds import derive
from pipeline_lib.storage import load_weights, save_weights

CHECKED_IMAGES = 1000
# Compiling a network takes minutes, which a short run never earns back.
FEWEST_COMPILED_STEPS = 2000


def run(job: Job) -> None:
    settings, name = job.settings, job.context["name"]
    data, device = Data(job.inputs["images"]), best_device()
    training, seed = Training(**settings["training"]), derive(*settings["seed"])
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    model = data.new_model(settings["architecture"], job.context["builders"])
    check_model(model, data.images(PROBE_IMAGES), len(data.classes), name)
    long = training.epochs * len(data.labels) // training.batch_size >= FEWEST_COMPILED_STEPS
    compiled = device.type == "cuda" and job.context["compile"] and long
    dtype = compute_type(device, settings["precision"])
    saved = load_weights(job.resume) if job.resume.exists() else None
    try:
        pixels, labels = data.pixels.to(device), data.labels.to(device)
        trainer = Trainer(model, pixels, labels, training, seed, dtype, compiled)
        if saved:
            trainer.restore(saved)
            log.info("Resuming after epoch %d.", trainer.epoch)
        while trainer.epoch < training.epochs:
            loss = trainer.run_epoch()
            log.debug("Epoch %d: loss %.4f", trainer.epoch, loss)
            if trainer.epoch < training.epochs:
                save_weights(job.resume, trainer.state(), settings)
    except PerturblabError as error:
        raise PerturblabError(f"Cannot train {name}. {error}") from error
    images = data.images(CHECKED_IMAGES)
    predictions = Predictor([model], images, device)(images)[0]
    advice = "Check the labels, train for longer, or change `learning_rate`."
    check_accuracy(predictions, data.labels[:CHECKED_IMAGES], name, advice)
    save_weights(job.output, model.network.state_dict(), settings)
