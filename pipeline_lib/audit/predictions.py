"""A model's outputs on records of known membership, checked once on the way in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import softmax

from pipeline_lib.errors import PerturblabError

Kind = Literal["auto", "probabilities", "logits"]
FEWEST_RECORDS, MAX_SCORES = 20, 50_000_000
TINY = 1e-30


def log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, TINY))


def to_probabilities(scores: np.ndarray, kind: Kind = "auto") -> np.ndarray:
    """Probabilities may be rounded, cut to the top few, or in percent."""
    if scores.ndim != 2 or scores.shape[1] < 2 or not len(scores):
        raise PerturblabError(f"Expected a score per record and class, not shape {scores.shape}.")
    if scores.size > MAX_SCORES:
        raise PerturblabError(f"Records times classes may not exceed {MAX_SCORES:,}.")
    if (bad := ~np.isfinite(scores).all(1)).any():
        raise PerturblabError(f"Row {bad.argmax()} has a missing or infinite score.")
    sums, in_range = scores.sum(1), scores.min() >= 0 and scores.max() <= 1 + 1e-6
    if kind != "logits" and scores.min() >= 0 and np.allclose(sums, 100, atol=2):
        return scores / 100
    if kind == "auto" and in_range and np.median(sums) > 1.1:
        raise PerturblabError(
            "The scores lie in [0, 1] but sum to more than 1. Say whether their `kind` is "
            "probabilities or logits."
        )
    if kind == "probabilities" and not in_range:
        raise PerturblabError("Probabilities must lie between 0 and 1.")
    if kind == "auto" and not in_range and (np.abs(sums - 1) < 0.01).mean() > 0.5:
        row = ((scores < 0) | (scores > 1 + 1e-6)).any(1).argmax()
        raise PerturblabError(f"Most rows are probabilities, but row {row} is outside [0, 1].")
    return scores if in_range and kind != "logits" else softmax(scores, axis=1)


@dataclass(frozen=True)
class Predictions:
    probabilities: np.ndarray
    """(N, C) in float32, which gives logits and probabilities of one model the same values."""
    member: np.ndarray
    labels: np.ndarray | None

    @classmethod
    def of(cls, scores: Any, member: Any, labels: Any = None, kind: Kind = "auto") -> "Predictions":
        """From logits or probabilities (N, C), 1 for each member, and true classes from 0."""
        probabilities = to_probabilities(np.asarray(scores, np.float64), kind).astype(np.float32)
        count, classes = probabilities.shape
        member = np.asarray(member)
        if member.shape != (count,) or not np.isin(member, (0, 1)).all():
            raise PerturblabError(f"Expected {count} memberships, each 0 or 1.")
        if labels is not None:
            labels = np.asarray(labels)
            if labels.shape != (count,) or not np.isin(labels, range(classes)).all():
                raise PerturblabError(
                    f"Expected {count} labels, numbered from 0 to {classes - 1} like the scores."
                )
            labels = labels.astype(np.int64)
        return cls(probabilities, member.astype(bool), labels)

    def require_both_kinds(self, whose: str) -> None:
        for kind, count in (("members", self.member.sum()), ("non-members", (~self.member).sum())):
            if count < FEWEST_RECORDS:
                raise PerturblabError(
                    f"{whose} have {count or 'no'} {kind}. An audit needs at least "
                    f"{FEWEST_RECORDS} members and as many non-members."
                )

    def take(self, rows: np.ndarray) -> "Predictions":
        labels = None if self.labels is None else self.labels[rows]
        return Predictions(self.probabilities[rows], self.member[rows], labels)

    @property
    def classes(self) -> np.ndarray:
        """The true classes, or else the predicted ones."""
        return self.probabilities.argmax(1) if self.labels is None else self.labels

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.member)), self.classes].astype(np.float64)

    @property
    def log_odds(self) -> np.ndarray:
        """LiRA's statistic. Summing the other scores stays exact where 1 - p would round."""
        others = np.arange(self.probabilities.shape[1]) != self.classes[:, None]
        return log(self.confidence) - log(self.probabilities.sum(1, np.float64, where=others))


@dataclass(frozen=True)
class References:
    """Other models' log-odds of the true class on the audited records, as (models, N)."""

    log_odds: np.ndarray
    member: np.ndarray

    @classmethod
    def of(cls, models: Iterable[Predictions]) -> "References":
        """Each model's `member` marks the records that it was trained on."""
        pairs = []
        for model in models:
            if model.labels is None:
                raise PerturblabError("Reference predictions need the true labels.")
            pairs.append((model.log_odds, model.member))
        if len({len(member) for _, member in pairs}) != 1:
            raise PerturblabError("Every reference model must score the same records.")
        return cls(*map(np.stack, zip(*pairs, strict=True)))

    def take(self, models: Any, rows: Any) -> "References":
        return References(self.log_odds[models][:, rows], self.member[models][:, rows])
