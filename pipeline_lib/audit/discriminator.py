"""The network that tells members from others by their sorted outputs."""

from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.audit.settings import Discriminator
from pipeline_lib.models.descent import descend
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.seeds import stream


def ranked(probabilities: Tensor) -> Tensor:
    """What membership classifiers read: the scores from highest to lowest."""
    return probabilities.sort(descending=True).values


def fit_discriminator(
    probabilities: Tensor, member: Tensor, *, settings: Discriminator, seed: int, name: str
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

    return descend(
        model,
        ranked(probabilities),
        targets,
        loss=loss,
        settings=settings,
        random=random,
        name=name,
    )
