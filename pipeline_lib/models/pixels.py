"""Images in 8 bits, in [0, 1] and in another range."""

from collections.abc import Sequence

import torch
from torch import Tensor


def to_unit(pixels: Tensor) -> Tensor:
    return pixels / 255 if pixels.dtype == torch.uint8 else pixels


def from_unit(images: Tensor, bounds: Sequence[float]) -> Tensor:
    return images * (bounds[1] - bounds[0]) + bounds[0]
