"""Reads back a prepared sample of images."""

import json
from collections.abc import Sequence

import torch
from torch import Tensor

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.models.pixels import from_unit, to_unit
from pipeline_lib.models.specs import Blueprint, Network
from pipeline_lib.storage import load_arrays, load_attributes


class StoredImages:
    def __init__(self, prepared: Artifact) -> None:
        arrays = load_arrays(prepared.path)
        self.pixels, self.labels = (torch.from_numpy(arrays[name]) for name in ("image", "label"))
        self.index = arrays["index"]
        self.classes: list[str] = json.loads(load_attributes(prepared.path)["classes"])

    def within(self, bounds: Sequence[float], count: int | None = None) -> Tensor:
        """The first `count` images, as floats from black at `bounds[0]` to white at `bounds[1]`."""
        return from_unit(to_unit(self.pixels[:count]), bounds)

    def blueprint(self, network: Network) -> Blueprint:
        shape = tuple(self.pixels.shape[1:])
        return Blueprint(network=network, input_shape=shape, classes=len(self.classes))
