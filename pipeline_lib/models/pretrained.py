"""Models that a library knows by name, each with its own normalisation and input size."""

from dataclasses import dataclass, field
from typing import Any

from torch import nn

from pipeline_lib.errors import PerturblabError


@dataclass(frozen=True)
class Pretrained:
    network: nn.Module
    mean: list[float]
    std: list[float]
    shape: tuple[int, ...]
    """Channels, height and width."""
    classes: int
    options: dict[str, Any] = field(default_factory=dict)
    """With these, `building.build` makes the network again with no download."""


def _from_timm(name: str) -> Pretrained:
    import timm

    network: Any = timm.create_model(name, pretrained=True)
    about = network.pretrained_cfg
    return Pretrained(
        network, about["mean"], about["std"], about["input_size"], network.num_classes
    )


def _from_torchvision(name: str) -> Pretrained:
    """`resnet50` has the default weights, and `resnet50.IMAGENET1K_V1` those that it names."""
    from torchvision.models import get_model, get_model_weights

    architecture, _, tag = name.partition(".")
    weights = get_model_weights(architecture)[tag.upper() or "DEFAULT"]
    network, about = get_model(architecture, weights=weights), weights.transforms()
    # Weights change how some networks are built.
    options: dict[str, Any] = {}
    if hasattr(network, "transform_input"):
        options = {key: getattr(network, key) for key in ("transform_input", "aux_logits")}
        options["init_weights"] = False
    if hasattr(network, "image_size"):
        options = {"image_size": network.image_size}
    shape, classes = (3, *about.crop_size * 2), len(weights.meta["categories"])
    return Pretrained(network, about.mean, about.std, shape, classes, options)


def _from_transformers(name: str) -> Pretrained:
    from transformers import AutoImageProcessor, AutoModelForImageClassification, logging

    logging.disable_progress_bar()
    network, report = AutoModelForImageClassification.from_pretrained(
        name, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:
        raise PerturblabError(f"It has no weights for {min(report['missing_keys'])}.")
    about = AutoImageProcessor.from_pretrained(name, trust_remote_code=False).to_dict()
    if (
        about.get("do_flip_channel_order")
        or about.get("rescale_offset")
        or about.get("include_top")
    ):
        raise PerturblabError("Its images need more than a normalisation. Wrap it in a builder.")
    size = about["crop_size"] if about.get("do_center_crop") else about["size"]
    sides = [size.get(side) or size["shortest_edge"] for side in ("height", "width")]
    mean, std = (about["image_mean"], about["image_std"]) if about["do_normalize"] else ([0], [1])
    unit = 255 * about["rescale_factor"] if about["do_rescale"] else 255
    config = network.config
    return Pretrained(
        network,
        mean=[value / unit for value in mean],
        std=[value / unit for value in std],
        shape=(getattr(config, "num_channels", 3), *sides),
        classes=config.num_labels,
        options={k: v for k, v in config.to_diff_dict().items() if "label" not in k},
    )


def fetch(reference: str) -> Pretrained:
    library, _, name = reference.partition("/")
    return {"timm": _from_timm, "torchvision": _from_torchvision, "hf": _from_transformers}[
        library
    ](name)
