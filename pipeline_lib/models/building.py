"""Builds a network from its description, with its normalisation inside."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.errors import PerturblabError
from pipeline_lib.plugins import Plugin


class Normalised(nn.Module):
    """Takes images within `bounds`. `mean` and `std` are those of images in [0, 1]."""

    scale: Tensor
    shift: Tensor

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float],
        std: Sequence[float],
        bounds: Sequence[float] = (0, 1),
    ) -> None:
        super().__init__()
        self.network = network
        centre, spread = (torch.tensor(values).float().view(-1, 1, 1) for values in (mean, std))
        low, span = bounds[0], bounds[1] - bounds[0]
        self.register_buffer("scale", 1 / (span * spread), persistent=False)
        self.register_buffer("shift", -(low / span + centre) / spread, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(torch.addcmul(self.shift, images, self.scale))


def build_network(builder: str, options: dict[str, Any], **offered: Any) -> nn.Module:
    """A function of the user's gets those of `offered` that it names, and all of `options`."""
    library, _, name = builder.partition("/")
    try:
        if ":" in builder:
            function = Plugin.find(builder).load()
            named = inspect.signature(function).parameters
            network = function(**{k: v for k, v in offered.items() if k in named} | options)
        elif library == "timm":
            import timm

            shape = {"num_classes": offered["num_classes"], "in_chans": offered["in_channels"]}
            network = timm.create_model(name, **shape | options)
        else:
            from torchvision.models import get_model

            network = get_model(name, **{"num_classes": offered["num_classes"]} | options)
    except Exception as error:
        raise PerturblabError(f"Cannot build {builder}: {type(error).__name__}: {error}") from error
    if not isinstance(network, nn.Module):
        raise PerturblabError(f"{builder} must return a torch.nn.Module.")
    return network
