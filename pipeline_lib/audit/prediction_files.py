"""Saved predictions, as CSV or as arrays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline_lib.audit.predictions import Kind, Predictions, References
from pipeline_lib.data.arrays import SUFFIXES, pick, read_arrays, whole_labels
from pipeline_lib.data.delimited import filled, matrix, read_table, tidy
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size

YES = ("1", "true", "t", "yes", "y", "member", "in", "train")
NO = ("0", "false", "f", "no", "n", "non-member", "nonmember", "non_member", "out", "test")
TEXT_COLUMNS = ("member", "label", "id")


@dataclass(frozen=True)
class Layout:
    scores: str = "p"
    """The prefix of the score columns, or their names with commas between. In arrays, a name."""
    kind: Kind = "auto"
    first_label: int | None = None


@dataclass(frozen=True)
class Saved:
    predictions: Predictions
    keys: pd.DataFrame
    """Each record's `line` (or `row` of the arrays), and its `id` and `label` if it has them."""


def _membership(column: pd.Series) -> np.ndarray:
    words = filled(column)
    if (odd := ~words.isin([*YES, *NO])).any():
        line = odd.idxmax()
        raise PerturblabError(
            f"Line {line}: member is {column[line]!r}; use 1 and 0, or yes and no."
        )
    return words.isin(YES).to_numpy()


def _score_columns(names: list[str], scores: str) -> dict[str, str]:
    """Each score column, in class order, with the class that its name gives."""
    if "," in scores:
        columns = {tidy(name): tidy(name) for name in scores.split(",")}
        if wrong := [name for name in columns if name not in names or name in TEXT_COLUMNS]:
            raise PerturblabError(f"{wrong[0]!r} is not a column of scores.")
        return columns
    pattern = re.compile(re.escape(tidy(scores)) + r"[ _]?(\d+)")
    numbered = sorted((int(match[1]), name) for name in names if (match := pattern.fullmatch(name)))
    if len(numbered) < 2:
        raise PerturblabError(
            f"Found no score columns {scores}0, {scores}1, ... Name their prefix, or list them, "
            "with --scores. Each class needs one."
        )
    found = [number for number, _ in numbered]
    start = min(found[0], 1)
    if found != list(range(start, start + len(found))):
        raise PerturblabError(
            f"The score columns are not numbered one by one from {scores}{start}."
        )
    return {name: str(number) for number, name in numbered}


def _renumbered(labels: np.ndarray, classes: int, first: int, layout: Layout) -> np.ndarray:
    first = first if layout.first_label is None else layout.first_label
    if labels.min() < first or labels.max() >= first + classes:
        raise PerturblabError(
            f"The labels run from {labels.min()} to {labels.max()}, but the {classes} scores stand "
            f"for {first} to {first + classes - 1}. Add any missing score column, "
            "or give the numbering with --first-label."
        )
    return labels - first


def _labels(column: pd.Series, classes: list[str], layout: Layout) -> np.ndarray:
    words = filled(column)
    if layout.first_label is None and words.isin(classes).all():
        return words.map({name: n for n, name in enumerate(classes)}).to_numpy()
    if (odd := ~words.str.fullmatch(r"-?\d{1,9}")).any():
        line = (odd & ~words.isin(classes)).idxmax()
        raise PerturblabError(
            f"Line {line}: the label {column[line]!r} is neither a class number nor a score column."
        )
    first = int(classes[0]) if classes[0].isdecimal() else 0
    return _renumbered(words.astype(int).to_numpy(), len(classes), first, layout)


def _from_csv(path: Path, layout: Layout) -> Saved:
    with path.open("rb") as stream:
        table = read_table(stream, "member", TEXT_COLUMNS.__contains__)
    if table.empty:
        raise PerturblabError("There are no records below the header.")
    columns = _score_columns(list(table.columns), layout.scores)
    member, scores = _membership(table["member"]), matrix(table, list(columns))
    labels = _labels(table["label"], list(columns.values()), layout) if "label" in table else None
    keys = table[[name for name in ("id", "label") if name in table]].reset_index(names="line")
    del table
    return Saved(Predictions.of(scores, member, labels, layout.kind), keys)


def _from_arrays(path: Path, layout: Layout) -> Iterator[Saved]:
    """Scores of shape (models, N, C) give a `Saved` for each model."""
    arrays = read_arrays(path)
    if layout.scores == Layout.scores:
        name = next(
            (n for n in ("scores", "probabilities", "probs", "logits") if n in arrays), "scores"
        )
    else:
        name = tidy(layout.scores)
    scores, member = pick(arrays, name), pick(arrays, "member", "members")
    if scores.ndim not in (2, 3) or scores.dtype.kind not in "biuf" or not scores.size:
        raise PerturblabError(f"{name} must be numbers, a row per record and a column per class.")
    count, classes = scores.shape[-2:]
    if member.size * classes != scores.size:
        raise PerturblabError(
            f"member has {member.size} entries, but {name} has shape {scores.shape}."
        )
    keys, labels = pd.DataFrame({"row": np.arange(count)}), None
    if "id" in arrays and arrays["id"].shape == (count,):
        keys["id"] = arrays["id"].astype(str)
    if "label" in arrays or "labels" in arrays:
        keys["label"] = given = whole_labels(pick(arrays, "label", "labels"), count)
        labels = _renumbered(given, classes, 0, layout)
    kind = "logits" if name == "logits" and layout.kind == "auto" else layout.kind
    for values, marks in zip(
        scores.reshape(-1, count, classes), member.reshape(-1, count), strict=True
    ):
        yield Saved(Predictions.of(values, marks, labels, kind), keys)


def _read_all(path: Path, layout: Layout) -> Iterator[Saved]:
    check_size(path, path.stat().st_size)
    try:
        if path.suffix.lower() in SUFFIXES:
            yield from _from_arrays(path, layout)
        else:
            yield _from_csv(path, layout)
    except PerturblabError as error:
        raise PerturblabError(f"{path}: {error}") from error


def read_predictions(path: Path, layout: Layout) -> Saved:
    first, *more = _read_all(path, layout)
    if more:
        raise PerturblabError(f"{path} holds the predictions of several models, not of one.")
    return first


def _aligned(path: Path, reference: Saved, target: Saved) -> Predictions:
    """Matched by `id` where both files have it, and otherwise by position."""
    ours, theirs = target.predictions, reference.predictions
    if "id" in reference.keys and "id" in target.keys:
        ids = pd.Index(reference.keys.id)
        if not ids.is_unique or ((rows := ids.get_indexer(target.keys.id)) < 0).any():
            raise PerturblabError(f"{path} must have each id of the audited file exactly once.")
        theirs = theirs.take(rows)
    if theirs.probabilities.shape != ours.probabilities.shape or (
        theirs.labels is not None and not np.array_equal(theirs.labels, ours.classes)
    ):
        raise PerturblabError(
            f"{path} does not list the audited records in their order. Add id columns."
        )
    return replace(theirs, labels=ours.labels)


def read_references(paths: list[Path], target: Saved, layout: Layout) -> References | None:
    if not paths or target.predictions.labels is None:
        return None
    return References.of(
        _aligned(p, saved, target) for p in paths for saved in _read_all(p, layout)
    )
