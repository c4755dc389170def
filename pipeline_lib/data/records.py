"""Tables of labelled records."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline_lib.data.archives import check_size, read_files
from pipeline_lib.data.arrays import SUFFIXES, pick, read_arrays
from pipeline_lib.data.delimited import filled, matrix, read_table, tidy
from pipeline_lib.errors import PerturblabError

ARCHIVES = (".tgz", ".tar", ".zip", ".gz", ".xz", ".bz2")
MAX_CLASSES = 1000
Records = tuple[np.ndarray, np.ndarray]


def _from_csv(content: bytes, label_column: str, ignored: list[str]) -> Records:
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


def _from_arrays(path: Path, label_column: str) -> Records:
    arrays = read_arrays(path)
    labels = pick(arrays, *([tidy(label_column)] if label_column else ["label", "labels", "y"]))
    features = pick(arrays, "features", "x")
    if features.dtype.kind not in "biuf" or not features.ndim or labels.size != len(features):
        raise PerturblabError("Expected numeric features, and one label for each row of them.")
    features = features.reshape(len(features), -1).astype(np.float64)
    if (bad := ~np.isfinite(features).all(1)).any():
        raise PerturblabError(f"Row {bad.argmax()} has a feature that is not finite.")
    return features, labels.ravel()


def read_records(path: Path, label_column: str = "", ignored: list[str] | None = None) -> Records:
    """Features, each scaled to [0, 1], and labels numbered from 0 in sorted order."""
    check_size(path, path.stat().st_size)
    if path.suffix.lower() in SUFFIXES:
        features, names = _from_arrays(path, label_column)
    else:
        packed = path.is_dir() or path.suffix.lower() in ARCHIVES
        contents = list(read_files(path).values()) if packed else [path.read_bytes()]
        if len(contents) != 1:
            raise PerturblabError(f"{path} must hold one table, not {len(contents)} files.")
        features, names = _from_csv(contents[0], label_column, ignored or [])
    classes, labels = np.unique(names, return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES or not features.size:
        raise PerturblabError(
            f"{path} has {len(classes)} classes and {features.shape[1]} features. "
            f"It needs 2 to {MAX_CLASSES} classes and a feature."
        )
    span = np.ptp(features, axis=0)
    return (features - features.min(0)) / np.where(span > 0, span, 1), labels
