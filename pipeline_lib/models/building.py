"""Builds a network from its description, with its normalisation inside."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.engine.artifact import Code
from pipeline_lib.errors import PerturblabError, blaming
from pipeline_lib.models.specs import Blueprint, LibraryNetwork
from pipeline_lib.plugins import Plugin


@torch.fx.wrap
def resized(images: Tensor, size: tuple[int, int] | None) -> Tensor:
    if not size or images.shape[2:] == size:
        return images
    shrinks = images.shape[2] > size[0] or images.shape[3] > size[1]
    return F.interpolate(images, size, mode="bilinear", antialias=shrinks)


@torch.fx.wrap
def logits_of(answer: Any, first_class: int) -> Any:
    """transformers' models answer with an object."""
    logits = getattr(answer, "logits", answer)
    return logits[:, first_class:] if first_class else logits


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
        like = next(network.parameters(), torch.empty(0))
        centre, spread = (
            torch.as_tensor(values).to(like.device, torch.float32).view(-1, 1, 1)
            for values in (mean, std)
        )
        low, span = bounds[0], bounds[1] - bounds[0]
        self.register_buffer("scale", 1 / (span * spread), persistent=False)
        self.register_buffer("shift", -(low / span + centre) / spread, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(torch.addcmul(self.shift, images, self.scale))


class Adapted(nn.Module):
    """Scales images to the network's own size, and gives its logits from `first_class` on."""

    def __init__(self, network: nn.Module, size: tuple[int, int] | None, first_class: int) -> None:
        super().__init__()
        self.network, self.size, self.first_class = network, size, first_class

    def forward(self, images: Tensor) -> Tensor:
        answer = self.network(resized(images, self.size))
        return logits_of(answer, self.first_class)


def _call(builder: Code | LibraryNetwork, options: dict[str, Any], offered: dict[str, Any]) -> Any:
    if isinstance(builder, Code):
        function = Plugin.find(builder.reference).load()
        named = inspect.signature(function).parameters
        return function(**{name: offered[name] for name in offered if name in named} | options)
    library, _, name = builder.reference.partition("/")
    if library == "timm":
        import timm

        shape = {"num_classes": offered["num_classes"], "in_chans": offered["in_channels"]}
        return timm.create_model(name, **shape | options)
    if library == "hf":
        from transformers import AutoConfig, AutoModelForImageClassification

        config = AutoConfig.for_model(**options, num_labels=offered["num_classes"])
        return AutoModelForImageClassification.from_config(config, dtype=torch.float32)
    from torchvision.models import get_model

    return get_model(name.partition(".")[0], **{"num_classes": offered["num_classes"]} | options)


def build(blueprint: Blueprint, generator: torch.Generator | None = None) -> Any:
    """Untrained. A function is passed its options, and those facts about the data that it names."""
    builder, (first, *size) = blueprint.network.builder, blueprint.input_shape
    offered: dict[str, Any] = {"num_classes": blueprint.classes, "weight_generator": generator}
    offered |= {"in_channels": first, "image_size": tuple(size)} if size else {"in_features": first}
    with blaming(advice=f"Cannot build {builder.reference}:"):
        return _call(builder, blueprint.network.options, offered)


def as_network(built: Any, blueprint: Blueprint) -> nn.Module:
    if not isinstance(built, nn.Module):
        raise PerturblabError(
            f"{blueprint.network.builder.reference} must return a torch.nn.Module, not "
            f"{type(built).__name__}. Only the privacy study, on a table, takes an estimator too."
        )
    if not blueprint.for_dp_sgd:
        return built
    from pipeline_lib.models.dp_sgd import fit_for_dp_sgd

    return fit_for_dp_sgd(built)


def build_network(blueprint: Blueprint, generator: torch.Generator | None = None) -> nn.Module:
    return as_network(build(blueprint, generator), blueprint)


def as_model(
    network: nn.Module, blueprint: Blueprint, bounds: Sequence[float] = (0, 1)
) -> nn.Module:
    """`network` in evaluation mode, behind its normalisation if it has one."""
    if blueprint.network.size or blueprint.network.first_class:
        network = Adapted(network, blueprint.network.size, blueprint.network.first_class)
    if not (normalisation := blueprint.network.normalisation):
        return network.eval()
    channels = blueprint.input_shape[0]
    if not {len(normalisation.mean), len(normalisation.std)} <= {1, channels}:
        raise PerturblabError(f"`mean` and `std` need 1 or {channels} values for these images.")
    return Normalised(network, normalisation.mean, normalisation.std, bounds).eval()
