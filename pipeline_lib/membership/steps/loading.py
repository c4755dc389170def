"""Reads back the records and outputs that earlier steps stored."""

from pathlib import Path

import numpy as np

from pipeline_lib.cache.job import Job
from pipeline_lib.membership.splits import ROLES
from pipeline_lib.storage import load_arrays


class Records:
    """Rows are those of the data file. Models' outputs are stored for every row."""

    def __init__(self, job: Job) -> None:
        arrays = load_arrays(job.inputs["records"])
        self.features, self.labels = arrays["features"], arrays["label"]
        self.splits = {name: arrays[name] for name in ROLES}
        self.audited, self.member = self.pair("members", "audited_others")
        self.shadowed, self.shadow_member = self.pair("shadow_members", "shadow_others")

    def pair(self, inside: str, outside: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of two splits, and which of them are in the first."""
        rows = np.concatenate([self.splits[inside], self.splits[outside]])
        return rows, np.arange(len(rows)) < len(self.splits[inside])

    def rows(self, name: str) -> np.ndarray:
        return ({"audited": self.audited, "shadowed": self.shadowed} | self.splits)[name]


def load_probabilities(path: Path, rows: np.ndarray) -> np.ndarray:
    return load_arrays(path, ["probabilities"])["probabilities"][rows]
