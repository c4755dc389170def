"""What a model's numbers are, and how they become log-probabilities or losses."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_expit, log_softmax

from pipeline_lib.audit.catalogue import Kind
from pipeline_lib.errors import PerturblabError

MAX_SCORES = 50_000_000


def as_array(values: Any) -> np.ndarray:
    """From an array, a list, a data frame or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.to_numpy()
    return np.asarray(values)


def as_scores(values: Any) -> np.ndarray:
    """Numbers, with a row per record."""
    try:
        scores = as_array(values).astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise PerturblabError(f"The scores must be numbers: {error}") from error
    if scores.ndim not in (1, 2) or not scores.size:
        raise PerturblabError(f"Expected a row of scores per record, not shape {scores.shape}.")
    check_count(scores.size)
    return scores.reshape(len(scores), -1)


def check_count(scores: int) -> None:
    if scores > MAX_SCORES:
        raise PerturblabError(f"Records times classes may not exceed {MAX_SCORES:,}.")


def exact_log(values: np.ndarray) -> np.ndarray:
    """Zero becomes minus infinity."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def are_probabilities(scores: np.ndarray) -> np.ndarray:
    """For each row."""
    return (scores >= 0).all(1) & (np.abs(scores.sum(1) - 1) < 0.01)


def _of_one_class(score: np.ndarray, kind: Kind) -> np.ndarray:
    low, high = score.min(), score.max()
    if kind == "logits":
        return np.column_stack([log_expit(-score), log_expit(score)])
    if kind == "probabilities" and low >= 0 and 1.5 < high <= 100 and (score > 1).mean() > 0.1:
        score = score / 100
    elif low < 0 or high > 1 + 1e-6:
        raise PerturblabError(
            "A single score that is not between 0 and 1 is no probability. Say with --kind whether "
            "the scores are logits, losses or regression."
        )
    return exact_log(np.column_stack([np.maximum(1 - score, 0), score]))


def to_log_probabilities(scores: np.ndarray, kind: Kind = "auto") -> np.ndarray:
    """(N, C) in float64. A single score is that of the second of two classes.

    Probabilities may be rounded, cut to the top few, in percent, or votes with a fixed total.
    """
    if (bad := (np.isnan(scores) | (scores == np.inf)).any(1)).any():
        raise PerturblabError(f"Row {bad.argmax()} has a missing or infinite score.")
    if scores.shape[1] == 1:
        return _of_one_class(scores[:, 0], kind)
    if (bad := scores.max(1) == -np.inf).any():
        raise PerturblabError(f"Row {bad.argmax()} has no finite score.")
    low, high, sums = scores.min(), scores.max(), scores.sum(1)
    if low == -np.inf and high <= 0 and np.exp(scores).sum(1).max() < 1.01:
        return scores  # Perhaps of the top few only, so they must not be scaled to a sum of 1.
    if kind == "logits":
        return log_softmax(scores, axis=1)
    if low >= 0 and high <= 1 + 1e-6:
        if kind == "auto" and (np.median(sums) > 1.1 or np.mean(sums > 1.35) > 0.05):
            raise PerturblabError(
                "The scores lie in [0, 1] but sum to more than 1. Say with --kind whether they are "
                "probabilities or logits, or choose among them with --scores."
            )
        return exact_log(np.minimum(scores, 1))
    if low >= 0 and (total := np.round(np.median(sums))) > 1 and np.allclose(sums, total, 0.05):
        return exact_log(np.minimum(scores / total, 1))
    if kind == "probabilities":
        raise PerturblabError("Probabilities must lie between 0 and 1.")
    if are_probabilities(scores).mean() > 0.2:
        row = ((scores < 0) | (scores > 1 + 1e-6)).any(1).argmax()
        raise PerturblabError(f"Many rows are probabilities, but row {row} is outside [0, 1].")
    if low >= 0 and np.allclose(np.exp(-scores).sum(1), 1, atol=1e-3):
        return -scores  # Each class's loss.
    return log_softmax(scores, axis=1)


def to_losses(score: np.ndarray, kind: Kind) -> np.ndarray:
    """From losses, or from a confidence: a probability, or its logarithm."""
    if (bad := np.isnan(score)).any():
        raise PerturblabError(f"Row {bad.argmax()} has no score.")
    if kind == "losses":
        return score + 0.0  # Minus zero is zero.
    if score.max() <= 0:
        return 0.0 - score
    if score.min() < 0 or score.max() > 1 + 1e-6:
        raise PerturblabError("A confidence must be a probability or its logarithm.")
    return 0.0 - exact_log(np.minimum(score, 1))
