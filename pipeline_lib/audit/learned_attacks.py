"""The slides' attack, a small network, and boosting over these and all other scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline_lib.audit import learners
from pipeline_lib.audit.catalogue import KNOWN
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.fixed_attacks import Folds
from pipeline_lib.audit.halves import half_of_persons, thinned
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.signals import finite
from pipeline_lib.seeds import derive

STACKED_SCORES, LEARNING_RECORDS = 5, 50_000


def _scaled(values: np.ndarray) -> np.ndarray:
    """Finite, and spread about as widely as probabilities are."""
    values = finite(values)
    return values / (4 * max(values.std(), 1e-9))


@dataclass(frozen=True)
class Features:
    of_networks: dict[str, np.ndarray]
    of_stack: np.ndarray

    @classmethod
    def of(cls, target: Predictions, given: list[np.ndarray]) -> Self:
        """The stack also reads the `given` scores."""
        networks = {}
        if isinstance(target.outputs, ClassScores):
            ranked, right = target.outputs.ranked, target.correct
            own = [_scaled(target.log_odds), *([] if right is None else [right])]
            networks["learned"] = np.exp(ranked)
            networks["network"] = np.column_stack([networks["learned"], *own]).astype(np.float32)
            given = [*ranked[:, :STACKED_SCORES].T, *given]
        return cls(networks, np.column_stack([finite(column) for column in given]))

    def take(self, rows: np.ndarray) -> "Features":
        networks = {name: x[rows] for name, x in self.of_networks.items()}
        return Features(networks, self.of_stack[rows])


def _stack_inputs(features: Features, networks: list[np.ndarray]) -> np.ndarray:
    mean = [np.mean(networks, 0)] if networks else []
    return np.column_stack([features.of_stack, *networks, *mean])


def _learn(known: Features, cohort: Cohort, others: Features, seed: int) -> dict[str, np.ndarray]:
    """Each attack's scores of the `others`."""
    member, weight = cohort.member, cohort.weight
    inner = half_of_persons(cohort.units.person, member, derive(seed, "inner"))
    scores, unseen = {}, []
    for name, x in known.of_networks.items():
        first, second = (
            learners.network(x[rows], member[rows], weight=weight[rows], seed=derive(seed, name, n))
            for n, rows in enumerate([inner, ~inner])
        )
        # The stack must see scores of records that a network has not learned from.
        unseen.append(np.where(inner, second(x), first(x)))
        scores[name] = (first(others.of_networks[name]) + second(others.of_networks[name])) / 2
    stack = learners.boosting(_stack_inputs(known, unseen), member, weight=weight, seed=seed)
    return scores | {"stacked": stack(_stack_inputs(others, list(scores.values())))}


def learned_attacks(features: Features, cohort: Cohort, folds: Folds, seed: int) -> list[Outcome]:
    scores = {name: np.zeros(len(cohort.member)) for name in [*features.of_networks, "stacked"]}
    for known in folds:
        rows = np.flatnonzero(known)
        rows = rows[thinned(cohort.units.person[rows], cohort.member[rows], LEARNING_RECORDS, seed)]
        found = _learn(features.take(rows), cohort.take(rows), features.take(~known), seed)
        for name, values in found.items():
            scores[name][~known] = values
    return [Outcome(name, KNOWN, score, score > 0, fitted=True) for name, score in scores.items()]
