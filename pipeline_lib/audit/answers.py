"""Asks a model all that the attacks need, and audits it from its and its references' answers."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pipeline_lib.audit import neighbours, verdict
from pipeline_lib.audit.neighbours import View
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.probes import Probes
from pipeline_lib.audit.references import References
from pipeline_lib.audit.robustness import robustness
from pipeline_lib.seeds import derive


class Responder(Protocol):
    """A fitted model, as an attacker meets it."""

    def scores(self, records: Any) -> np.ndarray:
        """Log-probabilities (N, C), or a regression's predictions (N, 1)."""

    def labels(self, records: Any) -> np.ndarray:
        """Positions among the classes."""


@dataclass(frozen=True)
class Answers:
    scores: np.ndarray
    """(views, N, C). The first view is the records as they are."""
    trained: np.ndarray
    """Marks the records that the model learned from."""
    robustness: np.ndarray | None


def are_images(records: Any) -> bool:
    return isinstance(records, np.ndarray) and records.ndim == 4


def can_be_perturbed(records: Any) -> bool:
    """Texts and sparse matrices cannot."""
    return isinstance(records, pd.DataFrame | np.ndarray) and records.ndim > 1


@dataclass(frozen=True)
class Questions:
    """What every model of an audit is asked."""

    records: Any
    labels: np.ndarray
    """Positions among the classes."""
    queries: int
    """For labels, of the target and for each record. With 0 there are none."""
    seed: int
    views: Sequence[View] = (View(),)

    def _neighbours(self) -> neighbours.Neighbours:
        random = np.random.default_rng(derive(self.seed, "neighbours"))
        if are_images(self.records):
            return neighbours.around_images(self.records, list(self.views), random)
        if isinstance(self.records, pd.DataFrame):
            return neighbours.in_a_frame(self.records, random)
        return neighbours.in_an_array(self.records, random)

    def robustness_of(self, model: Responder, *, is_reference: bool) -> np.ndarray:
        return robustness(
            model.labels,
            self._neighbours(),
            predicted=model.labels(self.records),
            labels=self.labels,
            values_per_record=math.prod(self.records.shape[1:]),
            queries=self.queries,
            is_reference=is_reference,
        )

    def put_to(self, model: Responder, trained: np.ndarray, *, is_reference: bool) -> Answers:
        scores = [model.scores(self.records)]
        scores += [model.scores(neighbours.moved(self.records, view)) for view in self.views[1:]]
        found = self.robustness_of(model, is_reference=is_reference) if self.queries else None
        return Answers(np.stack(scores), trained, found)


def audit_answers(
    answers: Iterable[Answers],
    read: Callable[[np.ndarray, np.ndarray], Predictions],
    *,
    queries: int,
    groups: Any,
    by: Mapping[str, Any],
    delta: float,
    seed: int,
) -> verdict.Audit:
    """The target's answers come first. `read` takes one view's scores and who was trained on.

    The first reference also serves as the shadow model. Of the others only log-odds are kept.
    """
    whole: list[Predictions] = []
    parts, view_log_odds, views_right, robustnesses = [], [], [], []
    for each in answers:
        views = [read(scores, each.trained) for scores in each.scores]
        if whole:
            parts.append(References.of(views[:1], whole[0]))
        if len(whole) < 2:
            whole.append(views[0])
        view_log_odds.append([view.log_odds for view in views])
        if queries and len(views) > 1:
            views_right.append(np.array([view.correct for view in views]).mean(0))
        robustnesses.append(each.robustness)
    probes = Probes(
        robustness=np.array(robustnesses) if queries else None,
        label_queries=queries or 1,
        view_log_odds=np.array(view_log_odds) if len(views) > 1 and parts else None,
        views_right=np.array(views_right) if views_right else None,
    )
    return verdict.audit(
        whole[0],
        whole[1] if parts else None,
        References.joined(parts) if parts else None,
        probes=probes,
        groups=groups,
        by=by,
        delta=delta,
        seed=seed,
    )
