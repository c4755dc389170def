"""An attack built for transfer."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from pipeline_lib.decomposition.components import divide
from pipeline_lib.decomposition.problem import Problem


def _lead_of_others(logits: Tensor, own: Tensor, temperature: float) -> Tensor:
    """A soft maximum of the other logits, less the logit of class `own`."""
    logits, own = logits[0] / temperature, own[:, None]
    others = logits.scatter(1, own, -torch.inf).logsumexp(1)
    return (others - logits.gather(1, own)[:, 0]).sum()


def relay(
    problem: Problem, step: float = 0.5, momentum: float = 0.8, temperature: float = 1.0
) -> Tensor:
    """The models take one step each, in turn, away from their own clean predictions.

    It spends the gradients of an ensemble iFGSM on `len(models)` times as many steps. The step
    falls linearly from `step * epsilon` to nothing, which averages over the models in the end.
    """
    with torch.no_grad():
        predictions = [model(problem.images).argmax(1) for model in problem.models]
    delta, velocity = problem.project(problem.start), torch.zeros_like(problem.start)
    steps = problem.iterations * len(problem.models)
    for done in range(steps):
        turn = done % len(problem.models)
        loss = partial(_lead_of_others, own=predictions[turn], temperature=temperature)
        gradient = replace(problem, models=[problem.models[turn]]).gradient(delta, loss)
        size = gradient.abs().mean((1, 2, 3), keepdim=True)
        velocity = momentum * velocity + divide(gradient, size)
        delta = problem.ascend(delta, velocity, step * (1 - done / steps))
    return delta
