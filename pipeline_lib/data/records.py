"""Tables of labelled records."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline_lib.data.arrays import SUFFIXES, pick, read_arrays, whole_labels
from pipeline_lib.data.cells import matrix, place, tidy, words
from pipeline_lib.data.delimited import SPELLING, Expected
from pipeline_lib.data.digits import load_digits
from pipeline_lib.data.tables import read_table
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

MAX_CLASSES = 1000
FIRST_COLUMN = "column 1"


class Labelled(NamedTuple):
    """A file as it was read."""

    table: pd.DataFrame
    """All but the labels, with its names in lower case."""
    labels: np.ndarray
    spelling: dict[str, str]
    """Each column's name in the file."""


class Records(NamedTuple):
    features: np.ndarray
    """Each scaled to [0, 1]."""
    labels: np.ndarray
    """Numbered from 0, in the sorted order of the classes."""
    classes: list[str]


def _numbers_the_rows(name: str, values: np.ndarray) -> bool:
    if len(values) < 20 or (values % 1 != 0).any() or len(np.unique(values)) < len(values):
        return False
    return np.ptp(values) == len(values) - 1 or bool(re.search(r"(^|[\W_])(id|index)$", name))


def _check_labels_come_first(features: np.ndarray, classes: int) -> None:
    """With no header, only the values can show that the labels are in the last column instead."""
    if classes == len(features):
        raise PerturblabError(
            "The file has no header, and its first column numbers the rows. "
            "Add a header, and name the `label_column`."
        )
    counts = [
        np.inf if (column % 1).any() else len(np.unique(column)) for column in features.T[::-1]
    ]
    if classes < counts[0] <= MAX_CLASSES and counts[0] not in counts[1:]:
        raise PerturblabError(
            "The file has no header, and its labels could be in the first column or in the last. "
            "Add a header, and name the `label_column`."
        )


def _check_no_stray_label(labels: pd.Series) -> None:
    """One record's label that is another's but for punctuation would become a class of its own."""
    counts = labels.value_counts()
    bare = counts.index.astype(str).str.replace(r"(?<=\w)\W+$|^[^\w-]+", "", regex=True)
    for stray in counts.index[bare.duplicated() & (counts == 1)]:
        raise PerturblabError(
            f"{place(labels, (labels == stray).argmax())}: is the label {stray!r} mistyped?"
        )


def _from_table(path: Path, label_column: str, as_text: Sequence[str]) -> Labelled:
    label = tidy(label_column or "label")
    expected = Expected(
        is_known=label.__eq__,
        is_text=lambda name: name in (label, FIRST_COLUMN, *map(tidy, as_text)),
        description=f"a column {label!r} (see `label_column`)",
        headerless=not label_column,
    )
    table = read_table(path, expected)
    spelling = {name: table.attrs[SPELLING].get(name, name) for name in table}
    table.attrs = {}  # pandas would copy them with each column.
    labels = words(table.pop(label if label in table else FIRST_COLUMN).rename("label"))
    _check_no_stray_label(labels)
    texts = labels.astype(str)
    is_numeric = labels.cat.categories.str.fullmatch(r"-?\d+(\.\d+)?").all()
    return Labelled(table, (pd.to_numeric(texts) if is_numeric else texts).to_numpy(), spelling)


def _of_matrix(features: np.ndarray, labels: np.ndarray) -> Labelled:
    table = pd.DataFrame(features).add_prefix("feature ")
    return Labelled(table, labels, {name: name for name in table})


def _from_arrays(path: Path, label_column: str) -> Labelled:
    arrays = read_arrays(path)
    labels = pick(arrays, *([tidy(label_column)] if label_column else ["label", "labels", "y"]))
    features = pick(arrays, "features", "x")
    if labels.ndim == 2 and labels.shape[1] > 1:
        labels = whole_labels(labels, len(labels))
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise PerturblabError(f"Row {np.isnan(labels).argmax()} has no label.")
    if features.dtype.kind not in "biuf" or not features.ndim or labels.size != len(features):
        raise PerturblabError("Expected numeric features, and one label for each row of them.")
    features = features.reshape(len(features), -1).astype(np.float64)
    if (bad := ~np.isfinite(features).all(1)).any():
        raise PerturblabError(f"Row {bad.argmax()} has a feature that is not finite.")
    return _of_matrix(features, labels.ravel())


def read_labelled(path: Path, label_column: str, as_text: Sequence[str] = ()) -> Labelled:
    check_size(path, path.stat().st_size)
    if path.suffix.lower() in SUFFIXES:
        return _from_arrays(path, label_column)
    return _from_table(path, label_column, as_text)


def numbered_labels(names: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each label as a position among the sorted classes, and those classes."""
    classes, labels = np.unique(names, return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise PerturblabError(f"The data have {len(classes)} classes, and need 2 to {MAX_CLASSES}.")
    if classes.dtype.kind == "f" and (classes % 1).any() and len(classes) > 20:
        raise PerturblabError("The labels are measurements, not classes.")
    return labels, [str(name) for name in classes]


def check_features(names: list[str], features: np.ndarray, *, classes: int) -> None:
    for name, values in zip(names, features.T, strict=True):
        if _numbers_the_rows(name, values):
            raise PerturblabError(
                f"The column {name!r} numbers the rows, and is no feature. "
                "Name it in `ignore_columns`."
            )
    if "column 2" in names:
        _check_labels_come_first(features, classes)


def read_records(path: Path, label_column: str = "", ignored: list[str] | None = None) -> Records:
    """Of a table whose features are all numbers."""
    table, given, _ = read_labelled(path, label_column)
    left_out = set(map(tidy, ignored or []))
    if missing := left_out - {tidy(label_column or "label"), *table}:
        raise PerturblabError(f"`ignore_columns` names {min(missing)!r}, which is not a column.")
    if not (names := [name for name in table.columns if name not in left_out]):
        raise PerturblabError(f"{path} has no feature.")
    try:
        features = matrix(table, names)
    except PerturblabError as error:
        raise PerturblabError(f"{error} Features must be numbers; see `ignore_columns`.") from error
    check_features(names, features, classes=len(np.unique(given)))
    span = np.ptp(features, axis=0)
    scaled = (features - features.min(0)) / np.where(span > 0, span, 1)
    return Records(scaled, *numbered_labels(given))


def digit_records() -> Records:
    pixels, labels = load_digits()
    return Records(pixels.reshape(len(pixels), -1), *numbered_labels(labels))


def digit_table() -> Labelled:
    features, labels, _ = digit_records()
    return _of_matrix(features, labels)
