"""Attacks that compare a record's confidence with reference models' on the same record."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from pipeline_lib.audit.predictions import References, log
from pipeline_lib.audit.signals import best_threshold

# With fewer models, one variance for all records is the better estimate (Carlini et al. 2022).
MODELS_FOR_OWN_VARIANCE = 64
STAND_INS = 4
Scorer = Callable[[np.ndarray, References], np.ndarray]


def side_mean(values: np.ndarray, side: np.ndarray) -> np.ndarray:
    return values.sum(0, where=side) / side.sum(0)


def _gaussian(references: References, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = side_mean(references.log_odds, side)
    variance = side_mean((references.log_odds - mean) ** 2, side)
    if len(side) < MODELS_FOR_OWN_VARIANCE:
        variance = np.average(variance, weights=side.sum(0))
    return mean, np.sqrt(np.maximum(variance, 1e-12))


def lira_offline(log_odds: np.ndarray, references: References) -> np.ndarray:
    """Standard deviations above the models that did not train on the record."""
    mean, spread = _gaussian(references, ~references.member)
    return (log_odds - mean) / spread


def lira_online(log_odds: np.ndarray, references: References) -> np.ndarray:
    """The log-likelihood ratio of member to non-member."""

    def log_density(side: np.ndarray) -> np.ndarray:
        mean, spread = _gaussian(references, side)
        return -0.5 * ((log_odds - mean) / spread) ** 2 - np.log(spread)

    return log_density(references.member) - log_density(~references.member)


def rmia(log_odds: np.ndarray, references: References) -> np.ndarray:
    """The log of RMIA's ratio (Zarifzadeh et al. 2024), whose rank among a population is its score.

    Unless every record has a model that trained on it, the offline form with a = 0.3 is used.
    """
    confidence = expit(references.log_odds)
    outside = side_mean(confidence, ~references.member)
    online = references.member.any(0).all()
    inside = side_mean(confidence, references.member) if online else 0.3 * outside + 0.7
    return log(expit(log_odds)) - log((inside + outside) / 2)


def threshold_from_references(scorer: Scorer, references: References) -> float:
    """Chosen with reference models standing in for the target, so no true membership is used."""
    models, everything = np.arange(len(references.member)), slice(None)
    scores = [
        scorer(references.log_odds[model], references.take(models != model, everything))
        for model in models[:STAND_INS]
    ]
    return best_threshold(np.concatenate(scores), references.member[:STAND_INS].ravel())
