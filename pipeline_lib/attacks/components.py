"""The algebra of perturbations. Every function works image by image on (N, C, H, W)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pipeline_lib.attacks.settings import Norm


def dot(u: Tensor, v: Tensor) -> Tensor:
    """In float64, shaped to broadcast against the images."""
    return (u.double() * v.double()).sum((1, 2, 3), keepdim=True)


def length(v: Tensor) -> Tensor:
    return dot(v, v).sqrt()


def divide(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Zero where the denominator is."""
    return torch.where(denominator == 0, 0, numerator / denominator)


def unit(v: Tensor) -> Tensor:
    return divide(v, length(v)).to(v.dtype)


def cosine(u: Tensor, v: Tensor) -> Tensor:
    return dot(unit(u), unit(v)).flatten()


def residual(v: Tensor, along: Tensor, alpha: float = 1.0) -> Tensor:
    """`v - alpha * P(v)`, with P the projection onto `along`: `noise` and `arch` at alpha 1."""
    return (v - alpha * divide(dot(v, along), dot(along, along)) * along).to(v.dtype)


def coefficients(dx: Tensor, nr: Tensor) -> tuple[Tensor, Tensor]:
    """The a and b of `dx = a * unit(noise) + b * unit(nr)`."""
    return length(residual(dx, nr)).flatten(), dot(dx, unit(nr)).flatten()


def saturate(v: Tensor, epsilon: float, norm: Norm = "linf") -> Tensor:
    """The point of the epsilon ball that goes furthest along `v`."""
    return epsilon * (v.sign() if norm == "linf" else unit(v))


def recombine(
    nr: Tensor, noise: Tensor, ratio: float, epsilon: float, norm: Norm = "linf"
) -> Tensor:
    """`ratio` parts of `nr` to one of `noise`, as unit vectors, pushed to the ball's surface."""
    return saturate(ratio * unit(nr) + unit(noise.to(nr.device)), epsilon, norm)


def clip_to_ball(v: Tensor, epsilon: float, norm: Norm = "linf") -> Tensor:
    if norm == "linf":
        return v.clamp(-epsilon, epsilon)
    return (v * divide(torch.tensor(epsilon), length(v)).clamp(max=1)).to(v.dtype)


def match_length(v: Tensor, other: Tensor) -> Tensor:
    return (unit(v) * length(other)).to(v.dtype)


def perturb(images: Tensor, delta: Tensor, bounds: Sequence[float]) -> Tensor:
    return (images + delta.to(images.device)).clamp_(bounds[0], bounds[1])
