"""Attacks that compare a record's confidence with reference models' on the same record."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtri

from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.references import References
from pipeline_lib.audit.signals import settled

# With fewer models, one variance for all records is the better estimate (Carlini et al. 2022).
MODELS_FOR_OWN_VARIANCE = 64
STAND_INS = 4
STAND_IN_RECORDS = 50_000
# RMIA averages probabilities, which all round to 1 unless typical log-odds are scaled below this.
RMIA_LOG_ODDS = 8
Scorer = Callable[[np.ndarray, References], np.ndarray]


def _mean(values: np.ndarray, side: np.ndarray) -> np.ndarray:
    return values.sum(0, where=side) / np.maximum(side.sum(0), 1)


def side_mean(values: np.ndarray, side: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each record's mean over its models on `side`.

    A record that has none is taken to rank on that side as it does on the other.
    """
    mean, has, has_other = _mean(values, side), side.any(0), other.any(0)
    if not has.all():
        known, guided = np.sort(mean[has]), ~has & has_other
        opposite = _mean(values, other)
        ladder = np.sort(opposite[has_other])
        below, up_to = (ladder.searchsorted(opposite[guided], end) for end in ("left", "right"))
        rank = (below + up_to) / 2
        mean[~has] = known[len(known) // 2]
        mean[guided] = known[(rank / max(len(ladder), 1) * len(known)).astype(int)]
    return mean


def side_means(references: References) -> list[np.ndarray]:
    """How easy each record is to learn, and to get right unseen. An empty side is left out."""
    sides = references.inside, references.outside
    return [
        side_mean(references.log_odds, side, other)
        for side, other in (sides, sides[::-1])
        if side.any()
    ]


def _gaussian(
    log_odds: np.ndarray, references: References, side: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where one more model on `side` would put each record, and its standard deviation."""
    mean, count = side_mean(references.log_odds, side, other), side.sum(0)
    squares = ((references.log_odds - mean) ** 2).sum(0, where=side)
    if (freedom := np.maximum(count - 1, 0).sum()) >= len(count) / 20:
        variance = squares.sum() / freedom * (1 + 1 / np.maximum(count, 0.5))
    else:  # One model a record shows no spread. Its distance from the target's is the next best.
        variance = np.mean((log_odds - mean)[count > 0] ** 2) * np.where(count, 1, 1.5)
    if len(side) >= MODELS_FOR_OWN_VARIANCE:
        own = count >= MODELS_FOR_OWN_VARIANCE / 4
        # A record that every model scores alike must not outweigh all others.
        variance[own] = np.maximum(squares[own] / count[own], variance[own] / 100)
    return mean, np.sqrt(np.maximum(variance, 1e-12))


def lira_offline(log_odds: np.ndarray, references: References) -> np.ndarray:
    """Standard deviations above the models that did not train on the record."""
    mean, spread = _gaussian(log_odds, references, references.outside, references.inside)
    return settled((log_odds - mean) / spread)


def lira_online(log_odds: np.ndarray, references: References) -> np.ndarray:
    """The log-likelihood ratio of member to non-member."""

    def log_density(side: np.ndarray, other: np.ndarray) -> np.ndarray:
        mean, spread = _gaussian(log_odds, references, side, other)
        return -0.5 * ((log_odds - mean) / spread) ** 2 - np.log(spread)

    inside, outside = references.inside, references.outside
    return settled(log_density(inside, outside) - log_density(outside, inside))


def rmia(log_odds: np.ndarray, references: References) -> np.ndarray:
    """The log of RMIA's ratio (Zarifzadeh et al. 2024), whose rank among a population is its score.

    If no model trained on any record, the offline form with a = 0.3 is used.
    """
    temperature = max(1.0, float(np.median(np.abs(log_odds))) / RMIA_LOG_ODDS)
    own, theirs = (
        expit(np.maximum(x / temperature, -700)) for x in (log_odds, references.log_odds)
    )
    outside = side_mean(theirs, references.outside, references.inside)
    if references.inside.any():
        inside = side_mean(theirs, references.inside, references.outside)
    else:
        inside = 0.3 * outside + 0.7
    return np.round(np.log(own) - np.log((inside + outside) / 2), 14)


# A ratio above 1, and a one-sided 5% test.
NATURAL_THRESHOLDS: dict[Scorer, float] = {lira_online: 0, lira_offline: ndtri(0.95), rmia: 0}


def threshold(scorer: Scorer, references: References) -> float:
    """Chosen with reference models standing in for the target, so no true membership is used.

    That takes two models on either side of a typical record.
    """
    references = references.take(slice(None), slice(STAND_IN_RECORDS))
    if min(np.median(side.sum(0)) for side in (references.inside, references.outside)) < 2:
        return NATURAL_THRESHOLDS[scorer]
    models, scored = np.arange(len(references.inside)), references.inside | references.outside
    scores = np.stack(
        [
            scorer(references.log_odds[model], references.take(models != model, slice(None)))
            for model in models[:STAND_INS]
        ]
    )
    inside, scored = references.inside[:STAND_INS], scored[:STAND_INS]
    if not 0 < inside.sum() < scored.sum():
        return NATURAL_THRESHOLDS[scorer]
    return Curve.of(scores[scored], inside[scored]).best_threshold()
