"""Trains networks on tables by plain SGD."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import autocast
from pipeline_lib.models.settings import Descent
from pipeline_lib.progress import track


def descend(
    model: nn.Module,
    inputs: Tensor,
    targets: Tensor,
    *,
    loss: Callable[[Tensor, Tensor], Tensor],
    settings: Descent,
    random: torch.Generator,
    name: str,
    dtype: torch.dtype = torch.float32,
) -> nn.Module:
    """Returns `model`, trained and frozen. Its products are in `dtype`."""
    parameters = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    mixed = autocast(inputs.device, dtype)
    for epoch in track(range(settings.epochs), doing=name):
        late = epoch >= round(settings.decay_after * settings.epochs)
        rate = settings.learning_rate * (0.1 if late else 1)
        order = torch.randperm(len(inputs), generator=random)
        batches = (values[order].split(settings.batch_size) for values in (inputs, targets))
        for batch, truth in zip(*batches, strict=True):
            with mixed:
                logits = model(batch)
            value = loss(logits.float(), truth)
            gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
            with torch.no_grad():
                for parameter, gradient in zip(parameters, gradients, strict=True):
                    parameter.sub_(gradient, alpha=rate)
        if not value.isfinite():
            raise PerturblabError(f"The {name} diverged. Lower its `learning_rate`.")
    return model.eval().requires_grad_(False)
