"""Reads back a stored perturbation."""

import torch
from torch import Tensor

from pipeline_lib.attacks.specs import UNMOVED, Perturbation
from pipeline_lib.storage import ALL_ROWS, load_rows, load_shapes


def load_perturbation(stored: Perturbation, rows: slice = ALL_ROWS) -> Tensor:
    return torch.from_numpy(load_rows(stored.file.path, stored.name, rows))


def count_unmoved(stored: Perturbation) -> int:
    """The images that an attack left as they were. Only an attack's own file says."""
    path = stored.file.path
    return int(load_rows(path, UNMOVED, ALL_ROWS).sum()) if UNMOVED in load_shapes(path) else 0
