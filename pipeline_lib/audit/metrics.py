"""How well an attack tells members, the positive class, from others."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from pipeline_lib.audit.catalogue import FEWEST_FALSE_POSITIVES, LOW_RATES
from pipeline_lib.audit.outcome import Outcome

Z = 1.959964
FPR_GRID = np.geomspace(1e-4, 1, 41)


def _tally(score: np.ndarray, member: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores from high to low, and how many members and others have each."""
    values, position = np.unique(-score, return_inverse=True)
    inside, outside = (
        np.bincount(position[rows], minlength=len(values)) for rows in (member, ~member)
    )
    return -values, inside, outside


def roc(score: np.ndarray, member: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """FPR, TPR and thresholds from (0, 0) on. Tied records always fall on the same side."""
    values, inside, outside = _tally(score, member)
    fpr, tpr = (np.r_[0, counts.cumsum() / counts.sum()] for counts in (outside, inside))
    return fpr, tpr, np.r_[np.inf, values]


def best_tprs(score: np.ndarray, member: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The best TPR with an FPR of at most each of `rates`, never interpolated."""
    fpr, tpr, _ = roc(score, member)
    return tpr[fpr.searchsorted(rates + 1e-12, "right") - 1]


def wilson(share: float, count: int) -> tuple[float, float]:
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * np.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def balanced_accuracy(decision: np.ndarray, member: np.ndarray) -> tuple[float, float, float]:
    """The interval joins the Wilson intervals of the two rates (Newcombe's method)."""
    right = [decision[member], ~decision[~member]]
    rates = np.array([part.mean() for part in right])
    bounds = np.array([wilson(part.mean(), len(part)) for part in right])
    below, above = np.linalg.norm(bounds - rates[:, None], axis=0) / 2
    return float(rates.mean()), float(rates.mean() - below), float(rates.mean() + above)


def auc(score: np.ndarray, member: np.ndarray) -> tuple[float, float, float, float]:
    """The area, DeLong's interval, and the Mann-Whitney z against no leak."""
    _, inside, outside = _tally(score, member)
    m, n = float(inside.sum()), float(outside.sum())
    beaten, beating = 1 - (outside.cumsum() - outside / 2) / n, (inside.cumsum() - inside / 2) / m
    area = float(inside @ beaten / m)
    variance = inside @ (beaten - area) ** 2 / (m * (m - 1))
    variance += outside @ (beating - area) ** 2 / (n * (n - 1))
    ties, total, half = (inside + outside).astype(float), m + n, Z * float(np.sqrt(variance))
    null = (total + 1 - (ties**3 - ties).sum() / (total * (total - 1))) / (12 * m * n)
    z = (area - 0.5) / float(np.sqrt(null)) if len(ties) > 1 else 0.0
    return area, max(area - half, 0), min(area + half, 1), z


def tpr_at(score: np.ndarray, member: np.ndarray, rate: float) -> tuple[float, float, float] | None:
    """The best TPR at `rate` with its interval, or None if unresolved.

    The interval allows both for where the threshold falls and for which members pass it.
    """
    others = int((~member).sum())
    if others * rate < FEWEST_FALSE_POSITIVES:
        return None
    value, lowest, highest = best_tprs(score, member, np.array([rate, *wilson(rate, others)]))
    low, high = wilson(value, int(member.sum()))
    below, above = np.hypot(value - low, value - lowest), np.hypot(high - value, highest - value)
    return float(value), float(max(value - below, 0)), float(min(value + above, 1))


def measure(outcome: Outcome, member: np.ndarray, rows: Any = slice(None)) -> dict[str, Any]:
    score, member = outcome.score[rows], member[rows]
    *area, z = auc(score, member)
    measures: dict[str, Any] = {
        "accuracy": balanced_accuracy(outcome.decision[rows], member),
        "auc": area,
    }
    measures |= {name: tpr_at(score, member, rate) or () for name, rate in LOW_RATES.items()}
    result: dict[str, Any] = {}
    for name, values in measures.items():
        result |= zip((name, f"{name}_low", f"{name}_high"), values or [None] * 3, strict=True)
    result["unresolved"] = " ".join(name for name, values in measures.items() if not values)
    # Each half trains the attack on the other, so at worst their errors are one and the same.
    # A fixed score that runs the wrong way is a leak too: the attacker would turn it round.
    result["p_value"] = float(ndtr(-z / np.sqrt(2)) if outcome.fitted else 2 * ndtr(-abs(z)))
    return result
