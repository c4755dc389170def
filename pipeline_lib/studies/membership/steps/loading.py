"""Reads back the records, models and noise that earlier steps stored."""

import numpy as np
import torch
from torch import Tensor

from pipeline_lib.audit.memguard import Guarded
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.models.store import load_model
from pipeline_lib.storage import load_arrays, load_notes
from pipeline_lib.studies.membership.specs import Records, RowSet
from pipeline_lib.studies.membership.splits import make_splits


class StoredRecords:
    """Rows are those of the data file."""

    def __init__(self, records: Records) -> None:
        arrays = load_arrays(records.file.path)
        self.features, self.labels = torch.from_numpy(arrays["features"]), arrays["label"]
        self.splits = make_splits(len(self.labels), records.members, records.seed)
        self.audited, self.member = self._pair("members", "audited_others")
        self.shadowed, self.shadow_member = self._pair("shadow_members", "shadow_others")

    def _pair(self, inside: str, outside: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of two splits, and which of them are in the first."""
        rows = np.concatenate([self.splits[inside], self.splits[outside]])
        return rows, np.arange(len(rows)) < len(self.splits[inside])

    def rows(self, name: RowSet) -> np.ndarray:
        return ({"audited": self.audited, "shadowed": self.shadowed} | self.splits)[name]

    @torch.no_grad()
    def logits(self, model: Artifact) -> Tensor:
        """For every row, so that no job's answers depend on which rows it wants."""
        return load_model(model.path)(self.features)

    def probabilities(self, model: Artifact, rows: np.ndarray) -> Tensor:
        return self.logits(model).softmax(1)[rows]


def training_rows(model: Artifact) -> np.ndarray:
    return np.array(load_notes(model.path)["trained_on"])


def load_noise(noise: Artifact, rows: np.ndarray) -> Guarded:
    arrays = load_arrays(noise.path)
    position = {row: number for number, row in enumerate(arrays.pop("row"))}
    chosen = [position[row] for row in rows]
    return Guarded(**{name: values[chosen] for name, values in arrays.items()})
