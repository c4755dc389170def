"""Reads back the images and models that earlier steps stored."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.cache.job import Job, checked_code
from pipeline_lib.decomposition.components import from_unit
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.building import Normalised, build_network
from pipeline_lib.models.training import to_unit
from pipeline_lib.storage import load_arrays, load_attributes, load_weights


class Data:
    def __init__(self, path: Path, bounds: Sequence[float] = (0, 1)) -> None:
        arrays = load_arrays(path)
        self.pixels, self.labels = (torch.from_numpy(arrays[name]) for name in ("image", "label"))
        self.index, self.bounds = arrays["index"], bounds
        self.classes: list[str] = json.loads(load_attributes(path)["classes"])

    def images(self, count: int | None = None) -> Tensor:
        return from_unit(to_unit(self.pixels[:count]), self.bounds)

    def new_model(self, architecture: dict[str, Any], builders: dict[str, str]) -> Normalised:
        """An untrained model for these images. `builders` says where each version's code is."""
        builder, channels = builders[architecture["code"]], self.pixels.shape[1]
        if ":" in builder:
            checked_code(builder, architecture["code"])
        if not {len(architecture["mean"]), len(architecture["std"])} <= {1, channels}:
            raise PerturblabError(f"`mean` and `std` need 1 or {channels} values for these images.")
        network = build_network(
            builder,
            architecture["options"],
            num_classes=len(self.classes),
            in_channels=channels,
            image_size=tuple(self.pixels.shape[2:]),
        )
        return Normalised(network, architecture["mean"], architecture["std"], self.bounds).eval()


def load_models(job: Job, data: Data) -> list[nn.Module]:
    models: list[nn.Module] = []
    for architecture, path in zip(job.settings["architectures"], job.many("model"), strict=True):
        model = data.new_model(architecture, job.context["builders"])
        model.network.load_state_dict(load_weights(path))
        models.append(model)
    return models


def load_deltas(job: Job) -> dict[str, Tensor]:
    return {
        name.removeprefix("delta/"): torch.from_numpy(load_arrays(path)["delta"])
        for name, path in job.inputs.items()
        if name.startswith("delta/")
    }
