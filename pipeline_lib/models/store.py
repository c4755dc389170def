"""A stored model: weights and their blueprint in one file, which any study can load and query."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn

from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.specs import Blueprint
from pipeline_lib.storage import load_notes, load_weights, save_weights


def save_model(path: Path, network: nn.Module, blueprint: Blueprint, **notes: Any) -> None:
    """`network` is the bare one, so that its weights fit what the builder returns."""
    save_weights(path, network.state_dict(), blueprint=blueprint.model_dump(mode="json"), **notes)


def load_model(path: Path, bounds: Sequence[float] = (0, 1)) -> nn.Module:
    """A function from images within `bounds`, or from rows of features, to logits."""
    blueprint = Blueprint.model_validate(load_notes(path)["blueprint"])
    network = build_network(blueprint)
    network.load_state_dict(load_weights(path))
    return as_model(network, blueprint, bounds)
