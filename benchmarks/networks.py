"""The presets' networks, and random images: the time does not depend on what they show."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from pipeline_lib.cli import PRESETS
from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_file
from pipeline_lib.models.settings import BUILT_IN_NETWORKS
from pipeline_lib.plugins import Plugin


def architectures(preset):
    config = validate(read_file(PRESETS[preset]))
    return {architecture.name: architecture for architecture in config.decomposition.architectures}


def network(preset, name, classes=10):
    options = architectures(preset)[name].options
    return Plugin.find(BUILT_IN_NETWORKS[name]).load()(num_classes=classes, **options)


def pixels(count, size, classes=10):
    images = torch.randint(256, (count, 3, size, size), dtype=torch.uint8)
    return images, torch.randint(classes, (count,))


def forward_flops(preset, name, size, classes=10):
    with FlopCounterMode(display=False) as counter:
        network(preset, name, classes).eval()(torch.zeros(1, 3, size, size))
    return counter.get_total_flops()
