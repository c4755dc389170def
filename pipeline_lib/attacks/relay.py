"""An attack built for transfer."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline_lib.attacks.components import divide
from pipeline_lib.attacks.problem import Problem

EXCLUDED = 1e4


def _lead_of_others(logits: Tensor, own: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """A soft maximum of the other logits, less the mean logit of the predicted and true classes."""
    logits = logits[0] / temperature
    predicted, true = (F.one_hot(classes, logits.shape[1]) for classes in (own, labels))
    # With two classes and a wrong prediction no third is left, and the true one stands in.
    others = (logits - EXCLUDED * (2 * predicted + true)).logsumexp(1)
    return others.sum() - (logits * (predicted + true)).sum() / 2


def relay(
    problem: Problem, step: float = 0.5, momentum: float = 0.8, temperature: float = 0.5
) -> Tensor:
    """The models take one step each, in turn, away from the label and their own prediction.

    It spends the gradients of an ensemble iFGSM on `len(models)` times as many steps. The step
    falls linearly from `step * epsilon` to nothing, which averages over the models in the end.
    """
    with torch.no_grad():
        predictions = [model(problem.images).argmax(1) for model in problem.models]
    delta, velocity = problem.project(problem.start), torch.zeros_like(problem.start)
    steps = problem.iterations * len(problem.models)
    for done in range(steps):
        turn = done % len(problem.models)
        loss = partial(
            _lead_of_others, own=predictions[turn], labels=problem.labels, temperature=temperature
        )
        gradient = replace(problem, models=[problem.models[turn]]).gradient(delta, loss)
        size = gradient.abs().mean((1, 2, 3), keepdim=True)
        velocity = momentum * velocity + divide(gradient, size)
        delta = problem.ascend(delta, velocity, step * (1 - done / steps))
    return delta
