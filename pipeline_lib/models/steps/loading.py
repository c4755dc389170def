"""Reads back a prepared sample of images."""

import json
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.hardware.memory import releasing
from pipeline_lib.models.checks import PROBE_IMAGES, check_model, check_on_sample
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.pixels import from_unit, to_unit
from pipeline_lib.models.specs import Blueprint, Checks, Network
from pipeline_lib.progress import track
from pipeline_lib.seeds import stream
from pipeline_lib.storage import (
    ALL_ROWS,
    blocks,
    load_arrays,
    load_attributes,
    load_rows,
    load_shapes,
)


class StoredImages:
    """The pixels stay on disk until they are asked for."""

    def __init__(self, prepared: Artifact) -> None:
        self._path, arrays = prepared.path, load_arrays(prepared.path, ["label", "index"])
        self.labels, self.index = torch.from_numpy(arrays["label"]), arrays["index"]
        self.classes: list[str] = json.loads(load_attributes(prepared.path)["classes"])
        self.shape = load_shapes(prepared.path)["image"][1:]

    def blocks(self) -> Iterator[slice]:
        return releasing(track(blocks(len(self.labels), self.shape), doing="image block"))

    def pixels(self, rows: slice = ALL_ROWS) -> Tensor:
        return torch.from_numpy(load_rows(self._path, "image", rows))

    def within(self, bounds: Sequence[float], rows: slice) -> Tensor:
        """As floats, from black at `bounds[0]` to white at `bounds[1]`."""
        return from_unit(to_unit(self.pixels(rows)), bounds)

    def probe(self, bounds: Sequence[float]) -> Tensor:
        """A few images to try a model on."""
        return self.within(bounds, slice(PROBE_IMAGES))

    def predicted(self, predict: Predictor, bounds: Sequence[float], count: int) -> Tensor:
        """(models, images), for the first `count` images or fewer."""
        parts = releasing(blocks(min(count, len(self.labels)), self.shape))
        return torch.cat([predict(self.within(bounds, rows)) for rows in parts], 1)

    def targets(self, seed: int) -> Tensor:
        """Those that the data name, or for each image another class at random."""
        if "target" in load_shapes(self._path):
            return torch.from_numpy(load_rows(self._path, "target", ALL_ROWS))
        count = len(self.classes)
        ahead = torch.randint(1, count, self.labels.shape, generator=stream(seed, "targets"))
        return (self.labels + ahead) % count

    def blueprint(self, network: Network) -> Blueprint:
        shape, classes = (self.shape[0], *(network.size or self.shape[1:])), len(self.classes)
        return Blueprint(network=network, input_shape=shape, classes=classes + network.first_class)

    def check(self, model: nn.Module, checks: Checks, *, device: torch.device, enough: int) -> None:
        """`model` takes images in [0, 1]. `enough` images are tried first."""
        probe, name, advice = self.probe((0, 1)), checks.name, checks.advice
        check_model(
            model,
            probe,
            classes=len(self.classes),
            name=name,
            attacked=checks.gradient,
            advice=advice,
        )
        predict = Predictor([model], probe, device)
        check_on_sample(
            lambda count: self.predicted(predict, (0, 1), count)[0],
            self.labels,
            enough=enough,
            name=name,
            advice=advice,
        )
