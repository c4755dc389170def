"""Images in [0, 1], in another range, and in 8 bits."""

from collections.abc import Sequence

import torch
from torch import Tensor


def to_unit(pixels: Tensor) -> Tensor:
    return pixels / 255 if pixels.dtype == torch.uint8 else pixels


def from_unit(images: Tensor, bounds: Sequence[float]) -> Tensor:
    return images * (bounds[1] - bounds[0]) + bounds[0]


def to_bytes(images: Tensor, bounds: Sequence[float]) -> Tensor:
    """The nearest 8-bit image."""
    return ((images - bounds[0]) * (255 / (bounds[1] - bounds[0]))).round().to(torch.uint8)
