"""A model's outputs on records of known membership, checked once on the way in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self, get_args

import numpy as np
import pandas as pd

from pipeline_lib.audit import labels as labelling
from pipeline_lib.audit import scales
from pipeline_lib.audit.catalogue import Kind
from pipeline_lib.audit.outputs import ClassScores, Losses
from pipeline_lib.data.cells import numbers, word, words
from pipeline_lib.errors import PerturblabError

FEWEST_RECORDS = 20
# So many scores are plenty to tell whether the classes are in the right order.
CHECKED_SCORES = 2_000_000


@dataclass(frozen=True)
class Predictions:
    outputs: ClassScores | Losses
    member: np.ndarray
    labels: np.ndarray | None
    """Positions in `names`. In regression, the band of the true value."""
    names: Sequence[str]

    @classmethod
    def of(
        cls,
        scores: Any,
        member: Any,
        labels: Any = None,
        kind: Kind = "auto",
        classes: Sequence[Any] | None = None,
    ) -> "Predictions":
        """From scores (N, C) or (N), 1 for each member, and the true labels or values.

        `classes` are the labels that the scores stand for, in their order.
        """
        if kind not in get_args(Kind):
            raise PerturblabError(f"The kind is {kind!r}; use one of {', '.join(get_args(Kind))}.")
        count = len(scores)
        marks = labelling.membership(labelling.as_column(member, count, "member"))
        truth = None if labels is None else labelling.as_labels(labels, count)
        if kind == "labels":
            return _of_predicted_labels(labelling.as_labels(scores, count), marks, truth)
        values = scales.as_scores(scores)
        if kind in ("confidence", "losses", "regression"):
            return _of_one_number(values, marks, truth, kind)
        is_named = isinstance(scores, pd.DataFrame) or values.shape[1] > 1
        columns = labelling.column_classes(scores) if is_named else [""]
        outputs = ClassScores(scales.to_log_probabilities(values, kind))
        names = None if classes is None else _given_classes(classes, outputs)
        if truth is None:
            if len(columns) == 1 and kind == "auto":
                _refuse_one_score()
            return cls(outputs, marks, None, names or (columns if len(columns) > 1 else ["0", "1"]))
        codes, found = labelling.number_labels(truth, marks, columns=columns, classes=names)
        result = cls(outputs, marks, codes, found)
        if classes is None:
            _check_classes(result, outputs, must_agree=len(columns) == 1 and kind == "auto")
        return result

    def take(self, rows: np.ndarray) -> Self:
        labels = None if self.labels is None else self.labels[rows]
        return replace(
            self, outputs=self.outputs.take(rows), member=self.member[rows], labels=labels
        )

    @property
    def classes(self) -> np.ndarray:
        """The true classes, or else the predicted ones."""
        if self.labels is not None:
            return self.labels
        if isinstance(self.outputs, ClassScores):
            return self.outputs.predicted
        return np.zeros(len(self.member), np.int64)

    @cached_property
    def log_odds(self) -> np.ndarray:
        return self.outputs.log_odds(self.classes)

    @property
    def correct(self) -> np.ndarray | None:
        if self.labels is None or isinstance(self.outputs, Losses):
            return None
        return self.outputs.predicted == self.labels

    def quality(self) -> tuple[str, float, float] | None:
        """The model's own measure, on the members and on the others."""
        if isinstance(self.outputs, Losses):
            name, values = self.outputs.measure, self.outputs.losses
        elif self.correct is not None:
            name, values = "accuracy", self.correct
        else:
            return None
        return name, float(values[self.member].mean()), float(values[~self.member].mean())


def require_both_kinds(member: np.ndarray, whose: str) -> None:
    for kind, count in (("members", member.sum()), ("non-members", (~member).sum())):
        if count < FEWEST_RECORDS:
            raise PerturblabError(
                f"{whose} have {count or 'no'} {kind}. An audit needs at least "
                f"{FEWEST_RECORDS} members and as many non-members."
            )


def _refuse_one_score() -> NoReturn:
    raise PerturblabError(
        "Nothing shows that the one score is the probability of a class. Say with --kind whether "
        "the scores are probabilities, logits, confidence, losses or regression."
    )


def _given_classes(classes: Sequence[Any], outputs: ClassScores) -> list[str]:
    names, count = [word(name) for name in classes], outputs.log_probabilities.shape[1]
    if len(set(names)) != count or len(names) != count:
        raise PerturblabError(f"Expected {count} different classes, one for each score.")
    return names


def _check_classes(predictions: Predictions, outputs: ClassScores, must_agree: bool) -> None:
    rows = np.flatnonzero(predictions.classes != labelling.UNSEEN)
    rows = rows[:: -(-outputs.log_probabilities.size // CHECKED_SCORES)]
    probabilities, labels = np.exp(outputs.log_probabilities[rows]), predictions.classes[rows]
    if must_agree and labelling.agreement(probabilities, labels) < labelling.CLEAR:
        _refuse_one_score()
    labelling.check_order(probabilities, labels, predictions.names)


def _of_predicted_labels(
    predicted: pd.Series, member: np.ndarray, truth: pd.Series | None
) -> Predictions:
    if truth is None:
        raise PerturblabError("Predicted labels need the true ones beside them.")
    given = [words(column) for column in (predicted, truth)]
    if not set(given[0].cat.categories) & set(given[1].cat.categories):
        raise PerturblabError("The predicted and the true labels have no value in common.")
    names = labelling.in_order(list({name for each in given for name in each.cat.categories}))
    scales.check_count(len(member) * len(names))
    chosen, labels = (each.cat.set_categories(names).cat.codes.to_numpy(np.int64) for each in given)
    outputs = ClassScores(np.where(chosen[:, None] == np.arange(len(names)), 0.0, -np.inf))
    return Predictions(outputs, member, labels, names)


def _check_scale(predicted: np.ndarray, true: np.ndarray) -> None:
    """Predictions that follow the truth, yet miss its mean by more than its spread."""
    if len(true) < FEWEST_RECORDS or not predicted.std() or not true.std():
        return
    follows = pd.Series(predicted).rank().corr(pd.Series(true).rank()) > 0.5
    if follows and abs(np.mean(predicted - true)) > np.abs(true - np.median(true)).mean():
        raise PerturblabError(
            "The predictions seem to be on another scale than the true values, such as their "
            "logarithm. Put both on one scale, or give each record's loss."
        )


def _of_one_number(
    values: np.ndarray, member: np.ndarray, truth: pd.Series | None, kind: Kind
) -> Predictions:
    if values.shape[1] != 1:
        raise PerturblabError(f"The kind {kind} has one score a record, not {values.shape[1]}.")
    if kind != "regression":
        losses = scales.to_losses(values[:, 0], kind)
        outputs = Losses(losses, "mean loss", can_be_negative=bool(losses.min() < 0))
    elif truth is None:
        raise PerturblabError("Regression needs the true values. Name their column with --label.")
    elif (bad := ~np.isfinite(values[:, 0])).any():
        raise PerturblabError(f"Row {bad.argmax()} has a missing or infinite prediction.")
    else:
        truth = pd.Series(numbers(truth))
        _check_scale(values[member, 0], truth.to_numpy()[member])
        outputs = Losses(np.abs(values[:, 0] - truth.to_numpy()), "mean absolute error")
    if truth is None:
        return Predictions(outputs, member, None, ["all"])
    most = labelling.MOST_CATEGORIES if kind == "regression" else len(member) / 5
    return Predictions(outputs, member, *labelling.categories(truth, most))
