"""Puts the records in a random order that depends on their content, not on the file's order."""

import numpy as np
import pandas as pd

from pipeline_lib.audit import units
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.labels import UNSEEN
from pipeline_lib.audit.outputs import DECIMALS
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.references import References
from pipeline_lib.audit.units import Units
from pipeline_lib.seeds import derive


def _hashed(*columns: np.ndarray) -> np.ndarray:
    table = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()


def _content(predictions: Predictions) -> np.ndarray:
    return _hashed(predictions.classes, *predictions.outputs.content.T)


def _order(predictions: Predictions, key: np.ndarray, seed: int) -> np.ndarray:
    """Without the records of classes that the model has no score for."""
    rows = np.flatnonzero(predictions.classes != UNSEEN)
    rows = rows[_hashed(key, predictions.member)[rows].argsort(kind="stable")]
    return np.random.default_rng(derive(seed, "order")).permutation(rows)


def arranged_shadow(shadow: Predictions) -> Predictions:
    return shadow.take(_order(shadow, _content(shadow), seed=0))


def arrange(
    target: Predictions, references: References | None, persons: pd.Series | None, seed: int
) -> tuple[np.ndarray, Predictions, Cohort]:
    """The audited rows in their new order, and their predictions and cohort in that order."""
    content = _content(target)
    if references:  # Records that the target scores alike are not copies if other models differ.
        content = _hashed(content, *(np.round(references.log_odds, DECIMALS) + 0.0))
    if persons is not None:
        person = pd.util.hash_array(persons.cat.categories.to_numpy(object))[persons.cat.codes]
        order = _order(target, _hashed(content, person), seed)
        ordered = target.take(order)
        found = Units.of_persons(person[order], ordered.member)
    else:
        order = _order(target, content, seed)
        ordered = target.take(order)
        found = units.of_equal_rows(
            content[order],
            ordered.member,
            classes=ordered.classes,
            log_odds=ordered.log_odds,
            is_round=ordered.outputs.is_round(ordered.classes),
        )
    return order, ordered, Cohort.of(ordered.member, ordered.classes, found)
