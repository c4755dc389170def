"""Reads back a stored perturbation."""

import torch
from torch import Tensor

from pipeline_lib.attacks.specs import Perturbation
from pipeline_lib.storage import load_arrays


def load_perturbation(stored: Perturbation) -> Tensor:
    return torch.from_numpy(load_arrays(stored.file.path, [stored.name])[stored.name])
