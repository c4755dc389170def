"""Attacks on each record's robustness, which labels alone reveal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline_lib.audit import learners, likelihood
from pipeline_lib.audit.catalogue import LABELS, ROBUSTNESS, UNCALIBRATED
from pipeline_lib.audit.fixed_attacks import Folds, by_known_membership, class_thresholds
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.probes import Probes
from pipeline_lib.audit.references import References

# A stand-in for the target needs other references on both sides of a record.
FEWEST_TO_LEARN_FROM, STAND_IN_RECORDS = 4, 25_000


def _beside(own: np.ndarray, references: References) -> np.ndarray:
    """A signal of each record, and how it compares with that under the references."""
    means = likelihood.side_means(references)
    ratio = likelihood.lira_online(own, references)
    return np.column_stack([own, *means, *(own - mean for mean in means), ratio])


def _calibrated(signals: list[np.ndarray], references: References) -> np.ndarray:
    """The logit of membership, learned with references standing in for the target.

    Each signal has a row for the target, and then one for each reference. Robustness is far from
    normal, with a gap around zero, so this beats LiRA's ratio alone.
    """
    compared = [(signal[0], replace(references, log_odds=signal[1:])) for signal in signals]
    models = np.arange(len(references.inside))
    if len(models) < FEWEST_TO_LEARN_FROM:
        return np.sum([likelihood.lira_online(own, theirs) for own, theirs in compared], axis=0)

    def as_the_target(model: np.integer) -> np.ndarray:
        return np.hstack(
            [
                _beside(theirs.log_odds[model], theirs.take(models != model, slice(None)))
                for _, theirs in compared
            ]
        )

    stand_ins = models[: max(STAND_IN_RECORDS // references.inside.shape[1], 2)]
    seen = np.concatenate([as_the_target(model) for model in stand_ins])
    inside, outside = references.inside[stand_ins].ravel(), references.outside[stand_ins].ravel()
    scorer = learners.boosting(seen, inside, weight=1.0 * (inside | outside), seed=0)
    return scorer(np.hstack([_beside(own, theirs) for own, theirs in compared]))


def label_attacks(
    probes: Probes, target: Predictions, references: References | None, folds: Folds
) -> Iterator[Outcome]:
    robustness, classes = probes.robustness, target.classes
    if robustness is None:
        return
    own, queries = robustness[0], probes.label_queries
    if not references:
        yield replace(by_known_membership(UNCALIBRATED, own, target, folds), queries=queries)
        return
    scored = references.inside | references.outside
    bars = class_thresholds(
        robustness[1:][scored],
        references.inside[scored],
        np.broadcast_to(classes, scored.shape)[scored],
        len(target.names) + 1,
    )
    yield Outcome(UNCALIBRATED, LABELS, own, own >= bars[classes], queries=queries)
    signals = [each for each in (robustness, probes.views_right) if each is not None]
    score = _calibrated(signals, references)
    yield Outcome(ROBUSTNESS, LABELS, score, score > 0, queries=probes.queries)
