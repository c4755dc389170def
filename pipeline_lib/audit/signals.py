"""What a record's scores say of it. Logarithms keep each exact where a probability would be 1."""

import numpy as np
from scipy.special import logsumexp

from pipeline_lib.audit.scales import exact_log

# Below this, one minus a probability that was saved in float32 is mostly rounding.
SATURATED, FLOAT32_SLACK = 1e-4, 1e-6
UNDERFLOW, SONG_MITTAL_FLOOR = 1e-290, 1e-30


def settled(values: np.ndarray) -> np.ndarray:
    """Without the last digits, so that ties survive however the scores were saved."""
    return np.round(values, 9) + 0.0


def log_odds(log_probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """LiRA's statistic. It is infinite where the class has a probability of exactly 0 or 1."""
    own = log_probabilities[np.arange(len(classes)), classes]
    missing = -np.expm1(own)
    rest = exact_log(np.maximum(missing, 0))
    if len(rows := np.flatnonzero(missing < SATURATED)):
        others = log_probabilities[rows]
        others[np.arange(len(rows)), classes[rows]] = -np.inf
        cut_off = exact_log(np.maximum(missing[rows] - FLOAT32_SLACK, 0))
        rest[rows] = np.maximum(logsumexp(others, axis=1), cut_off)
    return settled(own - rest)


def _minus_log(values: np.ndarray, underflowed: np.ndarray) -> np.ndarray:
    return settled(
        np.where(values > UNDERFLOW, -np.log(np.maximum(values, UNDERFLOW)), underflowed)
    )


def entropy(log_probabilities: np.ndarray, top: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Minus its logarithm, which is higher for members. `gap` is the `top` class's log-odds."""
    terms = np.maximum(log_probabilities, -1e4)
    sure = np.flatnonzero(gap > -np.log(SATURATED))
    terms[sure, top[sure]] = -np.exp(-gap[sure])
    return _minus_log(-np.einsum("nc,nc->n", np.exp(terms), terms), gap)


def modified_entropy(
    log_probabilities: np.ndarray, labels: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """That of Song and Mittal (2021), as minus its logarithm. `odds` are the labels' log-odds."""
    others = np.exp(log_probabilities)
    others[np.arange(len(labels)), labels] = 0
    with np.errstate(divide="ignore"):
        complements = np.maximum(np.log1p(-others), np.log(SONG_MITTAL_FLOOR))
    own = np.exp(-np.logaddexp(0, odds)) * np.logaddexp(0, -odds)
    return _minus_log(own - np.einsum("nc,nc->n", others, complements), 2 * odds)


def finite_limits(values: np.ndarray) -> tuple[float, float]:
    """Where infinite log-odds belong: at half of the smallest probability that the outputs show."""
    finite = values[np.isfinite(values)]
    low = finite.min(initial=0) - np.log(2) if (values == -np.inf).any() else -np.inf
    high = finite.max(initial=0) + np.log(2) if (values == np.inf).any() else np.inf
    return float(low), float(high)


def finite(values: np.ndarray) -> np.ndarray:
    return values.clip(*finite_limits(values))
