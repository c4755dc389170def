"""Reads back what the defend step stored."""

from pathlib import Path

import numpy as np

from pipeline_lib.membership.memguard import Guarded
from pipeline_lib.storage import load_arrays


def load_guarded(path: Path, rows: np.ndarray) -> Guarded:
    arrays = load_arrays(path)
    position = {row: number for number, row in enumerate(arrays.pop("row"))}
    chosen = [position[row] for row in rows]
    return Guarded(**{name: values[chosen] for name, values in arrays.items()})
