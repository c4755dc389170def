"""Trains the study's classifiers and discriminators by plain SGD."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.config.membership import Descent, Discriminator
from pipeline_lib.errors import PerturblabError
from pipeline_lib.membership.perceptron import Perceptron
from pipeline_lib.progress import track
from pipeline_lib.seeds import derive


def stream(*purpose: int | str) -> torch.Generator:
    return torch.Generator().manual_seed(derive(*purpose))


def ranked(probabilities: Tensor) -> Tensor:
    """What membership classifiers read: the scores from highest to lowest."""
    return probabilities.sort(descending=True).values


def descend(
    model: nn.Module,
    inputs: Tensor,
    targets: Tensor,
    loss: Callable[[Tensor, Tensor], Tensor],
    settings: Descent,
    random: torch.Generator,
    name: str,
) -> nn.Module:
    """Returns `model`, trained and frozen."""
    parameters = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    for epoch in track(range(settings.epochs), name):
        late = epoch >= round(settings.decay_after * settings.epochs)
        rate = settings.learning_rate * (0.1 if late else 1)
        for batch in torch.randperm(len(inputs), generator=random).split(settings.batch_size):
            value = loss(model(inputs[batch]), targets[batch])
            gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
            with torch.no_grad():
                for parameter, gradient in zip(parameters, gradients, strict=True):
                    parameter.sub_(gradient, alpha=rate)
        if not value.isfinite():
            raise PerturblabError(f"The {name} diverged. Lower its `learning_rate`.")
    return model.eval().requires_grad_(False)


def fit_discriminator(
    probabilities: Tensor, member: Tensor, settings: Discriminator, seed: int, name: str
) -> nn.Module:
    """A network from ranked scores to the logit of membership, (N, 1)."""
    random = stream(seed, name)
    model = Perceptron([probabilities.shape[1], *settings.hidden, 1], random)
    # The two classes weigh the same, so that 0.5 means undecided whatever their sizes.
    targets = member[:, None].float()
    share = float(targets.mean())

    def loss(logits: Tensor, truth: Tensor) -> Tensor:
        weight = 0.5 / (truth * share + (1 - truth) * (1 - share))
        return F.binary_cross_entropy_with_logits(logits, truth, weight)

    return descend(model, ranked(probabilities), targets, loss, settings, random, name)
