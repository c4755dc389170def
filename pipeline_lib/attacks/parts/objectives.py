"""What an attack raises. Each takes (logits, problem), and gives a value for each image."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

if TYPE_CHECKING:
    from pipeline_lib.attacks.problem import Problem

LEAST_SLOPE = 1e-18


def _aim(problem: "Problem") -> tuple[Tensor, int]:
    """The class that the attack is about, and whether to move away from it (1) or to it (-1)."""
    return (problem.labels, 1) if problem.targets is None else (problem.targets, -1)


def _lead_of_others(logits: Tensor, classes: Tensor) -> Tensor:
    """The log-odds against each image's class."""
    others = logits.scatter(1, classes[:, None], -torch.inf)
    return others.logsumexp(1) - logits.gather(1, classes[:, None])[:, 0]


def cross_entropy(logits: Tensor, problem: "Problem") -> Tensor:
    """From the log-odds, so that its gradient keeps its direction at any confidence."""
    classes, sign = _aim(problem)
    lead = _lead_of_others(logits, classes)
    return sign * (F.softplus(lead) + LEAST_SLOPE * lead)


def margin(logits: Tensor, problem: "Problem", temperature: float = 1.0) -> Tensor:
    """A soft maximum of the other logits, less the class's own."""
    classes, sign = _aim(problem)
    return sign * _lead_of_others(logits / temperature, classes)


def logit(logits: Tensor, problem: "Problem") -> Tensor:
    """Zhao et al. 2021. The mean logit is taken off, since it has no effect on a prediction."""
    classes, sign = _aim(problem)
    return sign * (logits.mean(1) - logits.gather(1, classes[:, None])[:, 0])
