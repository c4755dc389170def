"""Trains until the loss on other records stops falling."""

import copy
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline_lib.hardware.devices import true_float32
from pipeline_lib.models.pixels import to_unit
from pipeline_lib.models.training import Trainer


@torch.no_grad()
@true_float32()
def _loss(trainer: Trainer, inputs: Tensor, labels: Tensor) -> float:
    batches = inputs.to(trainer.device).split(trainer.settings.batch_size)
    logits = torch.cat([trainer.model(to_unit(batch)).cpu() for batch in batches])
    return float(F.cross_entropy(logits, labels))


def stop_early(trainer: Trainer, inputs: Tensor, labels: Tensor, *, patience: int) -> int:
    """Leaves the model as it was after its best epoch, and returns that epoch's number."""
    lowest, best_epoch, weights = math.inf, 0, trainer.model.state_dict()
    while trainer.epoch < min(best_epoch + patience, trainer.settings.epochs):
        trainer.run_epoch()
        if (loss := _loss(trainer, inputs, labels)) < lowest:
            lowest, best_epoch = loss, trainer.epoch
            weights = copy.deepcopy(trainer.model.state_dict())
    trainer.model.load_state_dict(weights)
    return best_epoch
