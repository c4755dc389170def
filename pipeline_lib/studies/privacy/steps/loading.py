"""Reads back the population, and stores and reads each model's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline_lib.audit.answers import Answers
from pipeline_lib.audit.halves import reference_rows
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.seeds import derive
from pipeline_lib.storage import load_arrays, load_attributes, load_shapes, save_arrays
from pipeline_lib.studies.privacy.specs import Population
from pipeline_lib.studies.privacy.splits import make_splits


class StoredPopulation:
    """Rows are those of the stored table or sample."""

    def __init__(self, population: Population) -> None:
        self.path, self.seed = population.file.path, population.seed
        arrays = load_arrays(self.path, {"label", "index", "person"} & {*load_shapes(self.path)})
        self.attributes, self.labels = load_attributes(self.path), arrays["label"]
        self.classes: list[str] = json.loads(self.attributes["classes"])
        person = arrays.get("person", np.arange(len(self.labels)))
        members, others, self.spare = make_splits(person, population.members, self.seed)
        self.audited = np.concatenate([members, others])
        self.member = np.arange(len(self.audited)) < len(members)
        self.person = pd.factorize(person[self.audited])[0]
        self.index = arrays["index"][self.audited]

    def trained(self, reference: int | None) -> np.ndarray:
        """Marks the audited records that train the target, or a reference."""
        if reference is None:
            return self.member
        return reference_rows(
            self.labels[self.audited],
            self.person,
            member=self.member,
            number=reference,
            seed=self.seed,
        )

    def seed_of(self, reference: int | None) -> int:
        return derive(self.seed, "model", str(reference))


def save_answers(
    path: Path, answers: Answers, *, spare_scores: np.ndarray, queries: int, **notes: float
) -> None:
    save_arrays(path, vars(answers) | {"spare_scores": spare_scores}, queries=queries, **notes)


def load_answers(artifact: Artifact) -> Answers:
    return Answers(**load_arrays(artifact.path, ["scores", "trained", "robustness"]))


def queries_of(artifact: Artifact) -> int:
    return int(load_attributes(artifact.path)["queries"])
