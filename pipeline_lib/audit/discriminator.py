"""The network that tells members from others by their sorted outputs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.audit.settings import Discriminator
from pipeline_lib.models.descent import descend
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.seeds import stream


def ranked(probabilities: Tensor) -> Tensor:
    """What membership classifiers read: the scores from highest to lowest."""
    return probabilities.sort(descending=True).values


def _weighted_cross_entropy(logits: Tensor, truth_and_weight: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, *truth_and_weight.split(1, 1))


def fit_discriminator(
    probabilities: Tensor, member: Tensor, *, settings: Discriminator, seed: int, name: str
) -> nn.Module:
    """A network from ranked scores to the logit of membership, (N, 1)."""
    random = stream(seed, name)
    model = Perceptron([probabilities.shape[1], *settings.hidden, 1], random)
    # The two classes weigh the same, so that 0.5 means undecided whatever their sizes.
    truth = member.float()
    weight = 0.5 / torch.where(member, truth.mean(), 1 - truth.mean())
    return descend(
        model,
        ranked(probabilities),
        torch.stack([truth, weight], 1),
        loss=_weighted_cross_entropy,
        settings=settings,
        random=random,
        name=name,
    )
