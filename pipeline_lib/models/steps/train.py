"""Step: train one architecture from one seed, resuming after the last finished epoch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.chunks import is_out_of_memory
from pipeline_lib.hardware.compiling import check_compiler
from pipeline_lib.hardware.devices import compute_type, one_thread
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.checks import check_accuracy, check_model
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.settings import Training
from pipeline_lib.models.specs import Train
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import save_model
from pipeline_lib.models.training import Trainer
from pipeline_lib.progress import log
from pipeline_lib.storage import load_weights, save_weights

CHECKED_IMAGES = 1000
# Compiling a network takes minutes, which a short run never earns back.
FEWEST_COMPILED_STEPS = 2000
# In forward passes: some seconds of training on one core.
FEWEST_THREADED_FLOPS = 2e11


def train_with_resuming(trainer: Trainer, unfinished: Path | None) -> None:
    """With no file to keep them in, the finished epochs are not saved."""
    if unfinished and unfinished.exists():
        trainer.restore(load_weights(unfinished))
        log.info("Resuming after epoch %d.", trainer.epoch)
    while trainer.epoch < trainer.settings.epochs:
        loss = trainer.run_epoch()
        log.debug("Epoch %d: loss %.4f", trainer.epoch, loss)
        if unfinished and trainer.epoch < trainer.settings.epochs:
            save_weights(unfinished, trainer.state())


def is_worth_compiling(training: Training, device: torch.device, images: int) -> bool:
    steps = training.epochs * images // training.batch_size
    if device.type != "cuda" or steps < FEWEST_COMPILED_STEPS:
        return False
    try:
        check_compiler(device)
    except PerturblabError as error:
        log.warning("Training uncompiled, which is slower. %s", error)
        return False
    # A network that it cannot compile then trains uncompiled too, with torch's warning.
    torch._dynamo.config.suppress_errors = True
    return True


def _needs_threads(model: nn.Module, probe: Tensor, images: int) -> bool:
    """Threads change the rounding. A short training gains little, and stays the same without."""
    if torch.get_num_threads() == 1:
        return False
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model(probe)
    return counter.get_total_flops() * images / len(probe) >= FEWEST_THREADED_FLOPS


@contextmanager
def naming_the_model(name: str) -> Iterator[None]:
    try:
        yield
    except PerturblabError as error:
        raise PerturblabError(f"Cannot train {name}. {error}") from error
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise PerturblabError(
            f"Training {name} ran out of memory. Lower `compute.jobs_per_gpu`, or else "
            "`batch_size` or the number of training images."
        ) from error


def run(spec: Train, job: Job) -> None:
    data, device = StoredImages(spec.images), job.device()
    torch.manual_seed(spec.seed)
    torch.backends.cudnn.benchmark = True
    blueprint = data.blueprint(spec.network)
    network = build_network(blueprint)
    model, probe, count = as_model(network, blueprint), data.probe((0, 1)), len(data.labels)
    check_model(model, probe, classes=blueprint.classes, name=spec.name)

    is_threaded = _needs_threads(model, probe, spec.training.epochs * count)
    with naming_the_model(spec.name), nullcontext() if is_threaded else one_thread():
        trainer = Trainer(
            model,
            data.pixels().to(device),
            data.labels.to(device),
            settings=spec.training,
            seed=spec.seed,
            dtype=compute_type(device, spec.precision),
            compiled=spec.compile and is_worth_compiling(spec.training, device, count),
        )
        train_with_resuming(trainer, job.resume_file())

    check_accuracy(
        data.predicted(Predictor([model], probe, device), (0, 1), CHECKED_IMAGES)[0],
        data.labels[:CHECKED_IMAGES],
        name=spec.name,
        advice="Check the labels, train for longer, or change `learning_rate`.",
    )
    save_model(job.output, network, blueprint, settings=spec.model_dump(mode="json"))
