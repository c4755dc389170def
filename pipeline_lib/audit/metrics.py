"""How well an attack tells members, the positive class, from others."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline_lib.audit.catalogue import FEWEST_FALSE_POSITIVES, LOW_RATES
from pipeline_lib.audit.cohort import Cohort

Z = 1.959964
FPR_GRID = np.geomspace(1e-4, 1, 41)
Estimate = tuple[float, float, float]
"""A value and its interval."""


@dataclass(frozen=True)
class Curve:
    """A weighted ROC curve from (0, 0) on. Tied records always fall on the same side."""

    order: np.ndarray
    """The rows, from the highest score to the lowest."""
    point: np.ndarray
    """For each row, the first point that calls it a member."""
    thresholds: np.ndarray
    fpr: np.ndarray
    tpr: np.ndarray
    members: float
    others: float

    @classmethod
    def of(cls, score: np.ndarray, member: np.ndarray, weight: np.ndarray | float = 1.0) -> "Curve":
        order = np.argsort(-score)
        ranked, point = score[order], np.empty(len(score), np.int64)
        opens = np.r_[True, ranked[1:] != ranked[:-1]]
        point[order] = opens.cumsum()
        inside, outside = (np.bincount(point, weight * side).cumsum() for side in (member, ~member))
        return cls(
            order=order,
            point=point,
            thresholds=np.r_[np.inf, ranked[opens]],
            fpr=outside / outside[-1],
            tpr=inside / inside[-1],
            members=float(inside[-1]),
            others=float(outside[-1]),
        )

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.tpr, self.fpr))

    def best_points(self, rates: np.ndarray) -> np.ndarray:
        """The points of best TPR with an FPR of at most each of `rates`, never interpolated."""
        return self.fpr.searchsorted(rates + 1e-12, "right") - 1

    def best_tprs(self, rates: np.ndarray) -> np.ndarray:
        return self.tpr[self.best_points(rates)]

    def best_threshold(self) -> float:
        """The score from which on calling a record a member has the best balanced accuracy."""
        gain = (self.tpr - self.fpr)[1:]
        return float(self.thresholds[1:][np.flatnonzero(gain >= gain.max() - 1e-12)[0]])

    def ahead(self, rates: np.ndarray) -> np.ndarray:
        """For each row, the share of one side that outranks it. A tie counts half."""
        return ((rates[:-1] + rates[1:]) / 2)[self.point - 1]


def wilson(share: float, count: float) -> tuple[float, float]:
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * np.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def balanced_accuracy(
    decision: np.ndarray, member: np.ndarray, weight: np.ndarray | float = 1.0
) -> Estimate:
    """The interval joins the Wilson intervals of the two rates (Newcombe's method)."""
    counts = [float((weight * side).sum()) for side in (member, ~member)]
    right = [(weight * (side & (decision == member))).sum() for side in (member, ~member)]
    rates = np.minimum(np.divide(right, counts), 1)
    bounds = np.array([wilson(rate, count) for rate, count in zip(rates, counts, strict=True)])
    below, above = np.linalg.norm(bounds - rates[:, None], axis=0) / 2
    return float(rates.mean()), float(rates.mean() - below), float(rates.mean() + above)


def auc(curve: Curve, cohort: Cohort, z: float = Z) -> Estimate:
    """With DeLong's interval, summed by person."""
    area = curve.area
    placement = np.where(cohort.member, 1 - curve.ahead(curve.fpr), curve.ahead(curve.tpr))
    members, others = (1 / np.sqrt(n * max(n - 1, 1)) for n in (curve.members, curve.others))
    influence = cohort.weight * (placement - area) * np.where(cohort.member, members, others)
    half = z * float(np.linalg.norm(np.bincount(cohort.units.person, influence)))
    # With hardly a pair out of order, DeLong's variance vanishes however few the records are.
    half = max(half, z**2 / (2 * (min(curve.members, curve.others) + z**2)))
    return area, max(area - half, 0), min(area + half, 1)


def tpr_at(curve: Curve, rate: float) -> Estimate | None:
    """The best TPR at `rate` with its interval, or None if unresolved.

    The interval allows both for where the threshold falls and for which members pass it.
    """
    if curve.others * rate < FEWEST_FALSE_POSITIVES - 1e-9:
        return None
    value, lowest, highest = curve.best_tprs(np.array([rate, *wilson(rate, curve.others)]))
    low, high = wilson(value, curve.members)
    below, above = np.hypot(value - low, value - lowest), np.hypot(high - value, highest - value)
    return float(value), float(max(value - below, 0)), float(min(value + above, 1))


def with_ends(name: str, estimate: Estimate | None) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate or [None] * 3, strict=True))


def measure(curve: Curve, decision: np.ndarray, cohort: Cohort) -> dict[str, Any]:
    estimates: dict[str, Estimate | None] = {
        "accuracy": balanced_accuracy(decision, cohort.member, cohort.weight),
        "auc": auc(curve, cohort),
    }
    estimates |= {name: tpr_at(curve, rate) for name, rate in LOW_RATES.items()}
    result: dict[str, Any] = {}
    for name, estimate in estimates.items():
        result |= with_ends(name, estimate)
    result["unresolved"] = " ".join(name for name, found in estimates.items() if not found)
    return result
