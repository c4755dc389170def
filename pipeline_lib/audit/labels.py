"""Users' labels and memberships, and which score stands for which class."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pipeline_lib.audit.scales import as_array
from pipeline_lib.data.cells import holds_numbers, parsed, place, word, words
from pipeline_lib.errors import PerturblabError

YES = ["1", "true", "t", "yes", "y", "member", "members", "in", "train", "training", "seen"]
NO = ["0", "false", "f", "no", "n", "non-member", "nonmember", "non_member", "non member", "out"]
NO += ["non-members", "test", "testing", "holdout", "val", "valid", "validation", "unseen"]
UNSEEN = -1
"""The label of a non-member whose class the model has no score for."""
MOST_UNSEEN, MOST_CATEGORIES = 0.25, 20
# A z-score that chance does not reach.
CLEAR = 4


def as_column(values: Any, count: int, name: str) -> pd.Series:
    """From a vector or a single column. A series keeps its index, for messages."""
    if isinstance(values, pd.Series) and len(values) == count:
        return values if values.index.name in ("line", "row") else values.rename(name)
    array = as_array(values)
    if array.shape not in ((count,), (count, 1)):
        raise PerturblabError(f"Expected {count} values of {name}, not shape {array.shape}.")
    return pd.Series(array.reshape(count), name=name)


def as_labels(values: Any, count: int) -> pd.Series:
    """One-hot rows give their column's number, or in a data frame its name."""
    if isinstance(values, pd.Series) or (array := as_array(values)).ndim != 2 or array.shape[1] < 2:
        return as_column(values, count, "label")
    if not np.isin(array, (0, 1)).all() or (array.sum(1) != 1).any():
        raise PerturblabError("Labels in several columns must have one 1 in each row.")
    return as_column(np.array(column_classes(values))[array.argmax(1)], count, "label")


def column_classes(table: Any) -> list[str]:
    """The classes that the columns are named after, without a prefix that they share."""
    if not isinstance(table, pd.DataFrame):
        return [str(number) for number in range(as_array(table).shape[1])]
    names = pd.Index([word(name) for name in table.columns])
    for pattern in (r"^(\D*?)[ _.]?(-?\d+)$", r"^(.+?)[ _.](.+)$"):
        parts = names.str.extract(pattern)
        if parts[1].notna().all() and parts[0].nunique() == 1:
            return [word(name) for name in parts[1]]
    return list(names)


def membership(column: pd.Series) -> np.ndarray:
    given = words(column)
    if (odd := ~given.isin([*YES, *NO])).any():
        raise PerturblabError(
            f"{place(column, odd.argmax())}: {column.name} is {str(column.iloc[odd.argmax()])!r}; "
            "use 1 and 0, yes and no, or train and test."
        )
    return given.isin(YES).to_numpy()


def in_order(names: Sequence[str]) -> list[str]:
    """As scikit-learn and R order classes: numbers by value, and text alphabetically."""
    values = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").to_numpy(float)
    return sorted(names) if np.isnan(values).any() else [names[n] for n in values.argsort()]


def _bands(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Up to four, with rounded and open ends, so that no name gives one record's value away."""
    known = values[np.isfinite(values)]
    cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75]))
    if len(cuts) < 3 and (known > cuts[-1]).any():  # One value is most of the column.
        cuts = np.r_[cuts, np.median(known[known > cuts[-1]])]
    cuts = np.unique(cuts.round(1 - int(np.floor(np.log10(np.ptp(cuts) or known.std())))))
    ends = [f"{cut:.12g}" for cut in cuts]
    names = [f"up to {ends[0]}", *(f"over {a}, up to {b}" for a, b in pairwise(ends))]
    names += [f"over {ends[-1]}", "(empty)"]
    return np.where(np.isnan(values), len(names) - 1, cuts.searchsorted(values)), names


def categories(column: pd.Series, most: float = MOST_CATEGORIES) -> tuple[np.ndarray, list[str]]:
    """Each record's category from 0, and their names. Over `most` numbers give bands."""
    codes, cells = pd.factorize(column)
    if len(cells) > most and holds_numbers(column):
        return _bands(np.r_[parsed(pd.Series(cells)), np.nan][codes])
    given = words(column, missing="(empty)")
    names = in_order(list(given.cat.categories))
    return given.cat.set_categories(names).cat.codes.to_numpy(np.int64), names


def _plain(name: str) -> str:
    """R writes the class "not ill" as `not.ill` in a column's name."""
    return name[:1] + name[1:].replace(".", " ").replace("_", " ").replace("-", " ")


def _class_names(given: pd.Series, member: np.ndarray, columns: Sequence[str]) -> list[str]:
    """The columns' own names if the members' labels are among them, and else the sorted labels."""
    everyone = list(given.cat.categories)
    trained = list(given[member].unique()) or everyone
    spelling = {_plain(name): name for name in everyone}
    names = [name if name in everyone else spelling.get(_plain(name), name) for name in columns]
    if set(trained) <= set(names):
        return names
    if len(columns) == 1:  # The positive class's score.
        for labels in (trained, everyone):
            if len(labels) == 2:
                return sorted(in_order(labels), key=names.__contains__)
        raise PerturblabError(
            f"One score serves two classes, but {given.name!r} has {len(everyone)} labels. "
            "Name the labels with --label, or the score's --kind."
        )
    are_named = not all(name.isdecimal() for name in columns) and set(names) & set(everyone)
    for labels in (trained, everyone):
        if len(labels) == len(columns) and not are_named:
            return in_order(labels)
    odd = (~given.isin(names) & given.isin(trained)).argmax()
    raise PerturblabError(
        f"{place(given, odd)}: the label {given.iloc[odd]!r} has no score. There are "
        f"{len(everyone)} labels for {len(columns)} scores. Add any missing score column, or name "
        "the scores' classes with --classes or --first-label."
    )


def first_foreign(codes: np.ndarray, member: np.ndarray) -> int | None:
    """The row of an unseen label that chance cannot explain: a member's, or one of too many."""
    unseen = codes == UNSEEN
    if (unseen & member).any():
        return int((unseen & member).argmax())
    return int(unseen.argmax()) if unseen.sum() > MOST_UNSEEN * (~member).sum() else None


def number_labels(
    labels: pd.Series, member: np.ndarray, *, columns: Sequence[str], classes: Sequence[str] | None
) -> tuple[np.ndarray, list[str]]:
    """Each label as the position of its score, and the classes in that order."""
    given = words(labels)
    if classes is None and len(columns) == 1 and set(given.cat.categories) <= {"0", "1"}:
        classes = ["1", "0"] if columns[0] == "0" else ["0", "1"]
    names = list(classes or _class_names(given, member, columns))
    if len(names) == 1:
        raise PerturblabError("There is one label only. Name both classes with --classes.")
    codes = given.cat.set_categories(names).cat.codes.to_numpy(np.int64)
    if (odd := first_foreign(codes, member)) is not None:
        raise PerturblabError(
            f"{place(given, odd)}: the label {given.iloc[odd]!r} is not among the scores' classes "
            f"({_listed(names)}). Add any missing score column, or correct the classes with "
            "--classes or --first-label."
        )
    return codes, names


def _listed(names: Sequence[str]) -> str:
    return ",".join(names) if len(names) <= 12 else f"{','.join(names[:10])},..."


def z_score(values: np.ndarray) -> float:
    return float(values.mean() * np.sqrt(len(values)) / max(values.std(), 1e-12))


def agreement(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """A z-score of how much more the scores favour each record's class than other records do."""
    centred = probabilities - probabilities.mean(0)
    return z_score(centred[np.arange(len(labels)), labels])


def check_order(probabilities: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> None:
    """Refuses classes that the scores clearly fit better in another order."""
    from scipy.optimize import linear_sum_assignment

    counts = np.bincount(labels, minlength=len(names))
    present = np.flatnonzero(counts >= 10)
    rows = np.isin(labels, present)
    if len(present) < 2:
        return
    scores, position = probabilities[rows], np.searchsorted(present, labels[rows])
    scores = scores - scores.mean(0)
    totals = pd.DataFrame(scores).groupby(position).sum().to_numpy()
    best = linear_sum_assignment(totals, maximize=True)[1]
    moved = np.flatnonzero(best[position] != labels[rows])
    gains = scores[moved, best[position[moved]]] - scores[moved, labels[rows][moved]]
    # The best of many orders gains something by chance alone.
    chance = np.sqrt(2 * (best != present).sum() * np.log(len(names)))
    if len(moved) and z_score(gains) > CLEAR + chance:
        first = np.flatnonzero(best != present)[0]
        raise PerturblabError(
            f"The scores were taken to stand for {_listed(names)}, but records labelled "
            f"{names[present[first]]!r} get the score of {names[best[first]]!r}. Give the classes "
            "in the scores' order with --classes. With one score, its class comes last; if it is "
            "the predicted class's, add --kind confidence instead."
        )
