"""Turns stored predictions into the estimates that tables and claims share."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from pipeline_lib.config.decomposition import Decomposition
from pipeline_lib.decomposition.scores import Estimate, average, fooling_ratio, mean, success_rate
from pipeline_lib.storage import load_arrays, load_attributes

GROUPS = {"original": "original", "ensemble": "ensemble", "held-out": "held_out"}
SIDES = ("source", "other", "held-out source", "held-out other")


class Evaluation:
    def __init__(self, path: Path) -> None:
        self.arrays = load_arrays(path)
        settings = json.loads(load_attributes(path)["settings"])
        self.groups, self.names = np.array(settings["groups"]), list(settings["recipes"])

    def predictions(self, name: str, group: str) -> np.ndarray:
        return self.arrays[name][self.groups == GROUPS.get(group, group)]

    def fooling(self, name: str, group: str) -> Estimate:
        return fooling_ratio(self.predictions("clean", group), self.predictions(name, group), group)

    def success(self, name: str, group: str) -> Estimate:
        clean, attacked = self.predictions("clean", group), self.predictions(name, group)
        return success_rate(clean, attacked, self.arrays["label"], group)

    def accuracy(self, group: str) -> Estimate:
        return mean(self.predictions("clean", group) == self.arrays["label"], group=group)


class Results:
    def __init__(self, study: Decomposition, inputs: dict[str, Path]) -> None:
        self.study, self.inputs = study, inputs
        self.names = [architecture.name for architecture in study.architectures]
        self._load = cache(Evaluation)

    def __getitem__(self, name: str) -> Evaluation:
        return self._load(self.inputs[name])

    def side(self, reading: str, source: int, component: str, side: str) -> Estimate:
        """A cell of Table 4."""
        role = "held_out" if side.startswith("held-out") else "attacked"
        others = [n for n in range(len(self.names)) if n != source]
        evaluation = self[f"{reading} {source}"]
        name = "source_nr" if component == "nr" else component
        chosen = [source] if side.endswith("source") else others
        return average([evaluation.fooling(name, f"{role} {n}") for n in chosen])

    def gap(self, evaluation: str, name: str) -> Estimate:
        """How much more a perturbation fools the original than the ensemble."""
        return self[evaluation].fooling(name, "original") - self[evaluation].fooling(
            name, "ensemble"
        )
