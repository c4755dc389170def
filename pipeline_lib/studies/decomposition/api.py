"""The paper's two decompositions, on plain torch modules."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from pipeline_lib.attacks.api import Models, attack
from pipeline_lib.attacks.components import residual


@dataclass(frozen=True)
class NoiseSplit:
    dx: Tensor
    nr: Tensor
    noise: Tensor


@dataclass(frozen=True)
class ArchitectureSplit:
    source_nr: Tensor
    data: Tensor
    arch: Tensor


def decompose(
    original: nn.Module,
    ensemble: Models,
    images: Tensor,
    labels: Tensor,
    epsilon: float,
    **how: Any,
) -> NoiseSplit:
    """Equation 1. `how` takes the keyword arguments of `attack`."""
    dx, nr = (attack(models, images, labels, epsilon, **how) for models in (original, ensemble))
    return NoiseSplit(dx, nr, residual(dx, nr))


def decompose_architecture(
    sources: Models, others: Models, images: Tensor, labels: Tensor, epsilon: float, **how: Any
) -> ArchitectureSplit:
    """Equation 2 as in Table 4: `sources` share an architecture, and `others` do not have it."""
    nr, data = (attack(models, images, labels, epsilon, **how) for models in (sources, others))
    return ArchitectureSplit(nr, data, residual(nr, data))
