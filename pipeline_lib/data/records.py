"""Tables of labelled records."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline_lib.data.archives import open_files
from pipeline_lib.data.arrays import SUFFIXES, pick, read_arrays
from pipeline_lib.data.delimited import filled, matrix, read_table, tidy
from pipeline_lib.data.digits import load_digits
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

ARCHIVES = (".tgz", ".tar", ".zip", ".gz", ".xz", ".bz2")
MAX_CLASSES = 1000
Columns = tuple[np.ndarray, np.ndarray]


class Records(NamedTuple):
    features: np.ndarray
    """Each scaled to [0, 1]."""
    labels: np.ndarray
    """Numbered from 0, in the sorted order of the classes."""
    classes: list[str]


def _from_csv(content: bytes, label_column: str, ignored: list[str]) -> Columns:
    label = tidy(label_column or "label")
    table = read_table(io.BytesIO(content), label, label.__eq__, headerless=not label_column)
    skipped = {label, *map(tidy, ignored)}
    if missing := skipped - set(table):
        raise PerturblabError(f"`ignore_columns` names {min(missing)!r}, which is not a column.")
    try:
        features = matrix(table, [name for name in table.columns if name not in skipped])
    except PerturblabError as error:
        raise PerturblabError(f"{error} Features must be numbers; see `ignore_columns`.") from error
    labels = filled(table[label])
    return features, (pd.to_numeric(labels) if labels.str.isdecimal().all() else labels).to_numpy()


def _from_arrays(path: Path, label_column: str) -> Columns:
    arrays = read_arrays(path)
    labels = pick(arrays, *([tidy(label_column)] if label_column else ["label", "labels", "y"]))
    features = pick(arrays, "features", "x")
    if features.dtype.kind not in "biuf" or not features.ndim or labels.size != len(features):
        raise PerturblabError("Expected numeric features, and one label for each row of them.")
    features = features.reshape(len(features), -1).astype(np.float64)
    if (bad := ~np.isfinite(features).all(1)).any():
        raise PerturblabError(f"Row {bad.argmax()} has a feature that is not finite.")
    return features, labels.ravel()


def _only_file(path: Path) -> bytes:
    if not path.is_dir() and path.suffix.lower() not in ARCHIVES:
        return path.read_bytes()
    files = open_files(path)
    if len(paths := files.paths()) != 1:
        raise PerturblabError(f"{path} must hold one table, not {len(paths)} files.")
    return files.read(paths[0])


def read_records(path: Path, label_column: str = "", ignored: list[str] | None = None) -> Records:
    check_size(path, path.stat().st_size)
    if path.suffix.lower() in SUFFIXES:
        features, names = _from_arrays(path, label_column)
    else:
        features, names = _from_csv(_only_file(path), label_column, ignored or [])
    classes, labels = np.unique(names, return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES or not features.size:
        raise PerturblabError(
            f"{path} has {len(classes)} classes and {features.shape[1]} features. "
            f"It needs 2 to {MAX_CLASSES} classes and a feature."
        )
    span = np.ptp(features, axis=0)
    scaled = (features - features.min(0)) / np.where(span > 0, span, 1)
    return Records(scaled, labels, [str(name) for name in classes])


def digit_records() -> Records:
    pixels, labels = load_digits()
    return Records(pixels.reshape(len(pixels), -1), labels, [str(digit) for digit in range(10)])
