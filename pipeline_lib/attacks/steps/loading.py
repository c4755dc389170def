"""Reads back a stored perturbation."""

import torch
from torch import Tensor

from pipeline_lib.attacks.specs import Perturbation
from pipeline_lib.storage import ALL_ROWS, load_rows


def load_perturbation(stored: Perturbation, rows: slice = ALL_ROWS) -> Tensor:
    return torch.from_numpy(load_rows(stored.file.path, stored.name, rows))
