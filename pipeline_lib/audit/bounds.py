"""What an ROC curve shows for certain: the gate's AUC, a bound on epsilon, and who stands out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from pipeline_lib.audit.metrics import Curve

# A point is significantly above a curve at this one-sided level.
GATE_LEVEL = 0.001
EPSILON_CONFIDENCE = 0.95
# To single members out is to be right this many times for each mistake, from even odds.
RIGHT_PER_WRONG = 9
# The ways to share one z-score between the two rates.
ANGLES = np.linspace(0, np.pi / 2, 9)[:, None]


def _ladder(count: float) -> np.ndarray:
    """Rates of 0, 1, 2, 3, 5, 7, 11, ... mistakes, up to half of `count`."""
    steps = np.unique(np.floor(1.5 ** np.arange(np.log(max(count / 2, 2)) / np.log(1.5) + 1)))
    return np.r_[0, steps] / count


def _points(curve: Curve) -> np.ndarray:
    """From both ends: by few false positives, and by few missed members."""
    few_missed = curve.tpr.searchsorted(1 - _ladder(curve.members) - 1e-12)
    return np.r_[curve.best_points(_ladder(curve.others)), few_missed]


def _pessimistic(curve: Curve, level: float) -> tuple[np.ndarray, np.ndarray]:
    """TPRs and FPRs (angles, points) on the worst edge of each point's joint confidence region."""

    def quantile(rate: np.ndarray, count: float, z: np.ndarray) -> np.ndarray:
        return betaincinv(rate * count + 0.5, (1 - rate) * count + 0.5, ndtr(z))  # Jeffreys'.

    points, z = np.unique(_points(curve)), -ndtri(level)
    return (
        quantile(curve.tpr[points], curve.members, -z * np.cos(ANGLES)),
        quantile(curve.fpr[points], curve.others, z * np.sin(ANGLES)),
    )


def exceeded_auc(curve: Curve) -> float:
    """The highest AUC whose equal-variance binormal curve this one is significantly above."""
    tpr, fpr = _pessimistic(curve, GATE_LEVEL)
    separation = (ndtri(tpr) - ndtri(fpr)).min(0).max()
    return float(ndtr(max(separation, 0) / np.sqrt(2)))


def epsilon_bound(curve: Curve, delta: float, attacks: int) -> float:
    """(epsilon, delta)-DP keeps TPR <= exp(epsilon) FPR + delta, and the same for the other side.

    The confidence holds for the best of all points of so many `attacks`.
    """
    tpr, fpr = _pessimistic(curve, (1 - EPSILON_CONFIDENCE) / (attacks * len(_points(curve))))
    ratios = [((tpr - delta) / fpr).min(0), ((1 - fpr - delta) / (1 - tpr)).min(0)]
    return float(np.log(np.max(ratios, initial=1)))


@dataclass(frozen=True)
class Singled:
    """The members that an attack names with few mistakes."""

    rows: np.ndarray
    """Marks all the records that it names."""
    tpr: float
    wrong: float
    """The share of mistakes among those named, from even odds."""
    merit: float


def singled_out(curve: Curve) -> Singled | None:
    """The threshold is picked on these same records, so one more mistake is counted than seen."""
    fpr = curve.fpr + 1 / curve.others
    merit = curve.tpr - RIGHT_PER_WRONG * fpr
    if merit[best := int(merit.argmax())] <= 0:
        return None
    wrong = fpr[best] / (fpr[best] + curve.tpr[best])
    return Singled(curve.point <= best, float(curve.tpr[best]), float(wrong), float(merit[best]))
