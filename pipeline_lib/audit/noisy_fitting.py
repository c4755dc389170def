"""Fits and scores the slides' attack.

Runs of one seed share their batches and their draws of z, and Adam treats each number on its own.
So a run gives the same result alone as in any grid.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adam import adam

from pipeline_lib.audit.noisy_classifier import NoisyClassifier
from pipeline_lib.audit.settings import NoisyFit
from pipeline_lib.seeds import stream

AUGMENT_COPIES, AUGMENT_SD = 3, 0.001
DRAWS_AT_ONCE = 50


def draw(z: str, x: Tensor, *, samples: int, random: torch.Generator) -> Tensor | None:
    if z == "ones":
        return None
    count = 1 if z == "single" else samples // 2
    noise = torch.randn((count, *x.shape[1:]), generator=random, dtype=x.dtype)
    return noise if z == "single" else torch.cat([noise, -noise])


def augment(x: Tensor, member: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The records, then noisy copies of them."""
    copies = x.repeat(1, AUGMENT_COPIES, 1)
    noise = torch.randn(copies.shape[1:], generator=stream(seed, "augment"), dtype=x.dtype)
    return torch.cat([x, copies + AUGMENT_SD * noise], 1), member.repeat(1 + AUGMENT_COPIES)


def _losses(model: NoisyClassifier, x: Tensor, signs: Tensor, *, z: Tensor | None) -> Tensor:
    """Each run's binary cross-entropy."""
    return -F.logsigmoid(model(x, z) * signs).mean((2, 3))


def _adam(parameters: list[Tensor], rate: float) -> Callable[..., None]:
    """A step, given `grads`. An optimiser object would cost more than a small fit's arithmetic."""
    return partial(
        adam,
        params=[parameter.detach() for parameter in parameters],
        exp_avgs=[torch.zeros_like(parameter) for parameter in parameters],
        exp_avg_sqs=[torch.zeros_like(parameter) for parameter in parameters],
        max_exp_avg_sqs=[],
        state_steps=[torch.zeros(()) for _ in parameters],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=rate,
        weight_decay=0,
        eps=1e-8,
        maximize=False,
    )


def fit(
    model: NoisyClassifier, x: Tensor, member: Tensor, *, z: str, settings: NoisyFit, seed: int
) -> Tensor:
    """Leaves each run at its epoch of lowest training loss, and returns those losses."""
    random, targets = stream(seed, "fit"), member.to(x.dtype)
    signs = 2 * targets - 1
    # Epochs are compared on the same draw (or antithetic pair), so that luck picks none of them.
    fixed = draw(z, x, samples=2, random=random)
    with torch.no_grad():
        lowest = _losses(model, x, signs, z=fixed).flatten()
    if not (parameters := list[Tensor](p for p in model.parameters() if p.requires_grad)):
        return lowest.view(model.grid)
    step = _adam(parameters, settings.learning_rate)
    live = [parameter.detach().view(len(lowest), -1) for parameter in parameters]
    kept = [values.clone() for values in live]
    for _ in range(settings.epochs):
        for batch in torch.randperm(len(signs), generator=random).split(settings.batch_size):
            inputs = x.index_select(1, batch)
            noise = draw(z, inputs, samples=settings.training_samples, random=random)
            logits = model(inputs, noise)
            # The loss's own value is not needed here, and its logarithms cost more than the rest.
            slope = (
                logits.detach()
                .sigmoid()
                .sub_(targets.index_select(0, batch))
                .div_(logits[0, 0].numel())
            )
            gradients = torch.autograd.grad(logits, parameters, slope)
            step(grads=[gradient.contiguous() for gradient in gradients])  # As fused Adam reads.
        with torch.no_grad():
            losses = _losses(model, x, signs, z=fixed).flatten()
        if len(better := (losses < lowest).nonzero()[:, 0]):
            for values, best in zip([losses, *live], [lowest, *kept], strict=True):
                best.index_copy_(0, better, values.index_select(0, better))
    for values, best in zip(live, kept, strict=True):
        values.copy_(best)
    return lowest.view(model.grid)


@dataclass(frozen=True)
class Answers:
    """Per run and record, over the draws of z."""

    probability: Tensor
    """The mean probability of membership."""
    votes: Tensor
    """The share of draws that say member."""


@torch.no_grad()
def answer(model: NoisyClassifier, x: Tensor, *, z: str, samples: int, seed: int) -> Answers:
    random, total = stream(seed, "answer"), samples if z == "expected" else 1

    def logits() -> Iterator[Tensor]:
        for done in range(0, total, DRAWS_AT_ONCE):
            yield model(x, draw(z, x, samples=min(DRAWS_AT_ONCE, total - done), random=random))

    probability, votes = torch.zeros(2, *model.grid, x.shape[1], dtype=x.dtype)
    for values in logits():
        probability += values.sigmoid().sum(2)
        votes += (values > 0).sum(2)
    return Answers(probability / total, votes / total)
