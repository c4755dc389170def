"""Perturbations written as data, so that they can be part of a key.

A recipe is the name of a stored perturbation, a number, or `[operation, *recipes]`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pipeline_lib.decomposition import components
from pipeline_lib.decomposition.components import Norm
from pipeline_lib.seeds import derive


def cook(
    recipe: Any,
    stored: Mapping[str, Tensor],
    images: Tensor,
    bounds: Sequence[float],
    epsilon: float,
    norm: Norm,
) -> Tensor:
    def random_signs(seed: int) -> Tensor:
        stream = torch.Generator().manual_seed(derive(seed, "signs"))
        return torch.randint(2, images.shape, generator=stream) * 2.0 - 1

    def rounded(delta: Tensor) -> Tensor:
        levels = components.to_bytes(components.perturb(images, delta, bounds), bounds)
        return components.from_unit(levels / 255, bounds) - images

    operations: dict[str, Callable[..., Tensor]] = {
        "residual": components.residual,
        "match_length": components.match_length,
        "mean": lambda *parts: torch.stack(parts).mean(0),
        "saturate": partial(components.saturate, epsilon=epsilon, norm=norm),
        "recombine": partial(components.recombine, epsilon=epsilon, norm=norm),
        "clip": partial(components.clip_to_ball, epsilon=epsilon, norm=norm),
        "random_signs": random_signs,
        "8 bits": rounded,
    }

    def value(part: Any) -> Any:
        if isinstance(part, list):
            return operations[part[0]](*map(value, part[1:]))
        return stored[part] if isinstance(part, str) else part

    return value(recipe)
