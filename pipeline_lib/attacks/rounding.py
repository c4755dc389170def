"""Adversarial images in 8 bits."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pipeline_lib.attacks.components import length, perturb
from pipeline_lib.attacks.settings import Norm
from pipeline_lib.models.pixels import from_unit

# In grey levels, for float32's own rounding.
SLACK = 1e-3


def size_of(delta: Tensor, norm: Norm) -> Tensor:
    """Of each image's perturbation, shaped to broadcast against it."""
    return delta.abs().amax((1, 2, 3), keepdim=True) if norm == "linf" else length(delta)


def to_levels(
    images: Tensor, delta: Tensor, *, bounds: Sequence[float], epsilon: float, norm: Norm
) -> Tensor:
    """The nearest grey levels that lie in the epsilon ball.

    A perturbation that is larger than epsilon grows no larger by the rounding.
    """
    levels, delta = 255 / (bounds[1] - bounds[0]), delta.to(images.device)
    clean, attacked = ((x - bounds[0]) * levels for x in (images, perturb(images, delta, bounds)))
    radius, nearest = size_of(delta, norm).clamp(min=epsilon) * levels + SLACK, attacked.round()
    if norm == "linf":
        low, high = (clean - radius).ceil(), (clean + radius).floor()
        inside = torch.where(low <= high, nearest.clamp(low, high), clean.round())
    else:
        inward = torch.where(
            attacked > clean, (attacked + SLACK).floor(), (attacked - SLACK).ceil()
        )
        inside = torch.where(length(nearest - clean) <= radius, nearest, inward)
    return inside.to(torch.uint8)


def rounded(
    images: Tensor, delta: Tensor, *, bounds: Sequence[float], epsilon: float, norm: Norm
) -> Tensor:
    """The adversarial images as a PNG file would give them back."""
    levels = to_levels(images, delta, bounds=bounds, epsilon=epsilon, norm=norm)
    return from_unit(levels / 255, bounds)
