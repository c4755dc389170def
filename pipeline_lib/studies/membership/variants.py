"""Names one version of the slides' attack."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Multiplier = Literal["none", "scalar", "vector", "linear", "network", "fixed"]
# z = 1, one Gaussian draw, or the expectation over draws.
Noise = Literal["ones", "single", "expected"]


@dataclass(frozen=True, order=True)
class Variant:
    p: Multiplier
    z: Noise = "ones"
    scale: float = 0.0
    """The value of a fixed p."""
    augment: bool = False
    f: Literal["logistic", "network"] = "logistic"
    tuned: bool = True
    pretrained: bool = True
    """Whether f first learns from the shadow's outputs."""
    extracted: bool = False
    """Whether the outputs are a surrogate's."""


class Run(NamedTuple):
    variant: Variant
    budget: float
