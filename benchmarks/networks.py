"""The presets' networks, and random images: the time does not depend on what they show."""

import torch
import yaml
from torch.utils.flop_counter import FlopCounterMode

from pipeline_lib.cli import PRESETS
from pipeline_lib.config import validate
from pipeline_lib.config.decomposition import BUILT_IN_NETWORKS
from pipeline_lib.models.building import build_network


def architectures(preset):
    config = validate(yaml.safe_load(PRESETS[preset].read_text()))
    return {architecture.name: architecture for architecture in config.decomposition.architectures}


def network(preset, name, classes=10):
    options = architectures(preset)[name].options
    return build_network(BUILT_IN_NETWORKS[name], options, num_classes=classes, in_channels=3)


def pixels(count, size, classes=10):
    images = torch.randint(256, (count, 3, size, size), dtype=torch.uint8)
    return images, torch.randint(classes, (count,))


def forward_flops(preset, name, size, classes=10):
    with FlopCounterMode(display=False) as counter:
        network(preset, name, classes).eval()(torch.zeros(1, 3, size, size))
    return counter.get_total_flops()
