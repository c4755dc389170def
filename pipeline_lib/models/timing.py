"""Times a network on random images, briefly."""

import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from pipeline_lib.engine.pricing import seconds_of
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.settings import Training
from pipeline_lib.models.training import Trainer
from pipeline_lib.seeds import stream

# Given some images and their labels, it returns the work to time.
Trial = Callable[[Tensor, Tensor], Callable[[], object]]
FEWEST_IMAGES, SECONDS_A_TRY = 4, 0.25


def random_images(count: int, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """In [0, 1], with labels of two classes."""
    return torch.rand((count, *shape), generator=stream("timing")), torch.arange(count) % 2


def seconds_per_image(trial: Trial, shape: tuple[int, ...], batch: int) -> float:
    """At that batch size, or at a smaller one if the network is so large that it matters little."""
    count = min(FEWEST_IMAGES, batch)
    while True:
        work = trial(*random_images(count, shape))
        seconds = seconds_of(work, tries=2)  # The first call chooses the kernels.
        if count == batch or 2 * seconds > SECONDS_A_TRY:
            return seconds / count
        count = min(int(count * SECONDS_A_TRY / seconds), batch)


def training_trial(
    model: nn.Module, device: torch.device, dtype: torch.dtype, *, compiled: bool = False
) -> Trial:
    def trial(images: Tensor, labels: Tensor) -> Callable[[], float]:
        trainer = Trainer(
            copy.deepcopy(model),
            images.to(device),
            labels.to(device),
            settings=Training(batch_size=len(images), learning_rate=0.001),
            seed=0,
            dtype=dtype,
            compiled=compiled,
        )
        return trainer.run_epoch

    return trial


def prediction_trial(predict: Predictor) -> Trial:
    return lambda images, _: partial(predict, images)
