"""What the target and the references answered to further queries about each record."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import sqrtm
from scipy.optimize import nnls

from pipeline_lib.audit.references import References
from pipeline_lib.audit.signals import finite


@dataclass(frozen=True)
class Probes:
    """The target comes first in each array, and then each reference."""

    robustness: np.ndarray | None = None
    """(models, N), from labels alone."""
    label_queries: int = 1
    """Of the target, for each record."""
    view_log_odds: np.ndarray | None = None
    """(models, views, N), on the flips and shifts of images."""
    views_right: np.ndarray | None = None
    """(models, N), the share of those views that get the true label."""

    @property
    def views(self) -> int:
        return 1 if self.view_log_odds is None else self.view_log_odds.shape[1]

    @property
    def queries(self) -> int:
        """All together. Both kinds ask about the record itself."""
        return self.label_queries + self.views - 1

    def take(self, rows: np.ndarray) -> Self:
        robustness, log_odds, right = (
            None if values is None else values[..., rows]
            for values in (self.robustness, self.view_log_odds, self.views_right)
        )
        return replace(self, robustness=robustness, view_log_odds=log_odds, views_right=right)


def view_weights(log_odds: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Fisher's discriminant over the views, with no negative weight, from the references alone.

    A view that training never showed tells little, and would only add noise to a plain mean.
    """
    models, views, _ = log_odds.shape
    means, residuals = [], np.zeros_like(log_odds)
    for side in (inside[:, None], outside[:, None]):
        means.append((log_odds * side).sum(0) / np.maximum(side.sum(0), 1))
        residuals += side * (log_odds - means[-1])
    covariance = np.einsum("mvn,mwn->vw", residuals, residuals)
    has_both = inside.any(0) & outside.any(0)
    if models < 4 or not has_both.any() or not covariance.trace():
        return np.full(views, 1 / views)
    gap = (means[0] - means[1])[:, has_both].mean(1)
    root = sqrtm(covariance / covariance.trace() + 1e-4 * np.eye(views))
    weights = nnls(root, np.linalg.solve(root, gap))[0]
    return weights / weights.sum() if weights.any() else np.full(views, 1 / views)


def over_views(view_log_odds: np.ndarray, references: References) -> tuple[np.ndarray, References]:
    """The target's log-odds and the references', each as one weighted mean over the views."""
    log_odds = finite(view_log_odds)
    weights = view_weights(log_odds[1:], references.inside, references.outside)
    means = np.einsum("v,mvn->mn", weights, log_odds)
    return means[0], replace(references, log_odds=means[1:])
