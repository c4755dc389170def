"""A fitted scikit-learn estimator, as an attacker meets it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pipeline_lib.audit.labels import UNSEEN
from pipeline_lib.audit.scales import as_scores, to_log_probabilities
from pipeline_lib.errors import PerturblabError


def positions(labels: Any, classes: Sequence[Any]) -> np.ndarray:
    """Of each label among `classes`, or UNSEEN. True, 1 and 1.0 are one label."""
    codes, distinct = pd.factorize(np.ravel(labels), use_na_sentinel=False)
    known = {name: position for position, name in enumerate(classes)}
    return np.array([known.get(name, UNSEEN) for name in distinct], np.int64)[codes]


def score_method(estimator: Any) -> str | None:
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    # A margin for each pair of classes is no score for a class.
    is_by_pairs = any(
        value == "ovo" for value in estimator.get_params().values() if type(value) is str
    )
    return (
        "decision_function" if hasattr(estimator, "decision_function") and not is_by_pairs else None
    )


class EstimatorResponder:
    """`classes` are those of the audit, of which the estimator may lack some. None: regression."""

    def __init__(self, estimator: Any, classes: Sequence[Any] | None) -> None:
        self.estimator, self.classes = estimator, classes

    def labels(self, records: Any) -> np.ndarray:
        assert self.classes is not None
        return positions(self.estimator.predict(records), self.classes)

    def scores(self, records: Any) -> np.ndarray:
        if self.classes is None:
            return as_scores(self.estimator.predict(records))
        if not (method := score_method(self.estimator)):
            is_chosen = self.labels(records)[:, None] == np.arange(len(self.classes))
            return np.where(is_chosen, 0.0, -np.inf)
        given = as_scores(getattr(self.estimator, method)(records))
        own = to_log_probabilities(
            given, "probabilities" if method == "predict_proba" else "logits"
        )
        columns = positions(self.estimator.classes_, self.classes)
        if (columns == UNSEEN).any() or len(columns) != own.shape[1]:
            raise PerturblabError("Its scores are not for the classes of the audited model.")
        scores = np.full((len(own), len(self.classes)), -np.inf)
        scores[:, columns] = own
        return scores
