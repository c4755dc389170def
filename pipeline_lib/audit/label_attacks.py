"""Attacks on each record's robustness, which labels alone reveal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline_lib.audit import learners, likelihood
from pipeline_lib.audit.catalogue import LABELS, ROBUSTNESS, UNCALIBRATED
from pipeline_lib.audit.fixed_attacks import Folds, by_known_membership, class_thresholds
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.references import References

# A stand-in for the target needs other references on both sides of a record.
FEWEST_TO_LEARN_FROM, STAND_IN_RECORDS = 4, 25_000


def _beside(own: np.ndarray, references: References) -> np.ndarray:
    """A record's robustness, and how it compares with that under the references."""
    means = likelihood.side_means(references)
    ratio = likelihood.lira_online(own, references)
    return np.column_stack([own, *means, *(own - mean for mean in means), ratio])


def _calibrated(own: np.ndarray, references: References) -> np.ndarray:
    """The logit of membership, learned with references standing in for the target.

    Robustness is far from normal, with a gap around zero, so this beats LiRA's ratio alone.
    """
    models = np.arange(len(references.inside))
    if len(models) < FEWEST_TO_LEARN_FROM:
        return likelihood.lira_online(own, references)
    stand_ins = models[: max(STAND_IN_RECORDS // len(own), 2)]
    seen = [
        _beside(references.log_odds[model], references.take(models != model, slice(None)))
        for model in stand_ins
    ]
    inside, outside = references.inside[stand_ins].ravel(), references.outside[stand_ins].ravel()
    scorer = learners.boosting(
        np.concatenate(seen), inside, weight=1.0 * (inside | outside), seed=0
    )
    return scorer(_beside(own, references))


def label_attacks(
    robustness: np.ndarray, target: Predictions, references: References | None, folds: Folds
) -> Iterator[Outcome]:
    """`robustness` has a row for the target, and then one for each reference."""
    own, classes = robustness[0], target.classes
    if not references:
        yield by_known_membership(UNCALIBRATED, own, target, folds)
        return
    references = replace(references, log_odds=robustness[1:])
    scored = references.inside | references.outside
    bars = class_thresholds(
        references.log_odds[scored],
        references.inside[scored],
        np.broadcast_to(classes, scored.shape)[scored],
        len(target.names) + 1,
    )
    yield Outcome(UNCALIBRATED, LABELS, own, own >= bars[classes])
    score = _calibrated(own, references)
    yield Outcome(ROBUSTNESS, LABELS, score, score > 0)
