"""Attacks whose scores owe nothing to the audited records' membership, or to the seed."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline_lib.audit import likelihood
from pipeline_lib.audit.catalogue import KNOWN, LABELS, REFERENCES, SHADOW
from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.references import References

THRESHOLD_RECORDS = 100_000
# Each fold marks the records that attacks learn from. They are scored on the rest.
Folds = Sequence[np.ndarray]


def class_thresholds(
    score: np.ndarray, member: np.ndarray, classes: np.ndarray, count: int
) -> np.ndarray:
    """A class that lacks members or non-members gets the threshold of all records."""
    step = -(-len(score) // THRESHOLD_RECORDS)
    rows = np.concatenate([np.flatnonzero(side)[::step] for side in (member, ~member)])
    score, member, classes = score[rows], member[rows], classes[rows]
    thresholds = np.full(count, Curve.of(score, member).best_threshold())
    for label in np.intersect1d(classes[member], classes[~member]):
        rows = classes == label
        thresholds[label] = Curve.of(score[rows], member[rows]).best_threshold()
    return thresholds


def by_known_membership(name: str, score: np.ndarray, target: Predictions, folds: Folds) -> Outcome:
    decision, classes = np.zeros(len(score), bool), target.classes
    for known in folds:
        bars = class_thresholds(
            score[known], target.member[known], classes[known], len(target.names) + 1
        )
        decision[~known] = (score >= bars[classes])[~known]
    return Outcome(name, KNOWN, score, decision)


def metric_attacks(
    target: Predictions, shadow: Predictions | None, folds: Folds
) -> Iterator[Outcome]:
    """Those of Song and Mittal (2021), with a threshold for each class."""
    count, classes = len(target.names) + 1, target.classes
    if (right := target.correct) is not None:
        yield Outcome("correctness", LABELS, right.astype(float), right)
    shadow_signals = shadow.outputs.signals(shadow.labels) if shadow else {}
    for name, score in target.outputs.signals(target.labels).items():
        if shadow:
            bars = class_thresholds(shadow_signals[name], shadow.member, shadow.classes, count)
            yield Outcome(name, SHADOW, score, score >= bars[classes])
        else:
            yield by_known_membership(name, score, target, folds)


def reference_attacks(log_odds: np.ndarray, references: References) -> Iterator[Outcome]:
    has_inside, has_outside = references.inside.sum(0) > 0, references.outside.sum(0) > 0
    if not has_outside.any():
        return
    has_both = has_inside & has_outside
    served: dict[likelihood.Scorer, np.ndarray] = {
        likelihood.lira_online: has_both,
        likelihood.lira_offline: has_outside,
        likelihood.rmia: has_both if has_inside.any() else has_outside,
    }
    if not has_inside.any():
        del served[likelihood.lira_online]
    for scorer, rows in served.items():
        score, bar = scorer(log_odds, references), likelihood.threshold(scorer, references)
        yield Outcome(scorer.__name__, REFERENCES, score, score >= bar, pooled=int((~rows).sum()))
