"""The files of one audit: the target's, the shadow's and the references'."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline_lib.audit import labels as labelling
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.predictions import Predictions, require_both_kinds
from pipeline_lib.audit.reading import other_columns
from pipeline_lib.audit.reading.layout import Layout
from pipeline_lib.audit.reading.parts import Parts, read_parts
from pipeline_lib.audit.references import References
from pipeline_lib.data.cells import words
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size, printable


@dataclass(frozen=True)
class Saved:
    predictions: Predictions
    parts: Parts
    keys: pd.DataFrame
    """Each record's `file` if there are two, its `line` or `row`, and its ids and `label`."""
    groups: pd.Series | None
    by: dict[str, pd.Series]
    reading: str
    """How the columns were understood."""


@contextmanager
def _about(*paths: Path) -> Iterator[None]:
    try:
        for path in paths:
            check_size(path, path.stat().st_size)
        yield
    except PerturblabError as error:
        raise PerturblabError(f"{' and '.join(map(str, paths))}: {error}") from error


def _one_model(path: Path, layout: Layout) -> Parts:
    with _about(path):
        first, *more = read_parts(path, layout)
        if more:
            raise PerturblabError("It holds the predictions of several models, not of one.")
    return first


def _joined(members: Parts, others: Parts) -> Parts:
    for parts, side in ((members, True), (others, False)):
        if parts.member is not None and (parts.member != side).any():
            raise PerturblabError(
                "With --others, the first file holds only members and the second none, but a "
                "column says otherwise. If it is not about membership, add --member none."
            )
    same_labels = (members.labels is None) == (others.labels is None)
    if set(members.scores) != set(others.scores) or members.kind != others.kind or not same_labels:
        raise PerturblabError("The two files must have the same score and label columns.")
    if len(members.scores) == len(others.scores) and members.scores.equals(others.scores):
        raise PerturblabError("The two files hold the same predictions.")
    labels = None if members.labels is None else pd.concat([members.labels, others.labels])
    return replace(
        members,
        scores=pd.concat([members.scores, others.scores]),
        member=np.arange(len(members.scores) + len(others.scores)) < len(members.scores),
        labels=None if labels is None else labels.rename("label"),
        rest=pd.concat([members.rest, others.rest], join="inner"),
    )


def _membership(parts: Parts) -> np.ndarray:
    if parts.member is None:
        raise PerturblabError(
            "No column says which records are members. Name it with --member, or give the "
            "non-members in a file of their own with --others."
        )
    return parts.member


def _classes(parts: Parts, layout: Layout) -> Sequence[object] | None:
    if layout.first_label is None:
        return layout.classes
    return range(layout.first_label, layout.first_label + max(parts.scores.shape[1], 2))


def _predictions(parts: Parts, layout: Layout) -> Predictions:
    return Predictions.of(
        parts.scores, _membership(parts), parts.labels, parts.kind, _classes(parts, layout)
    )


def _check_one_probability(found: Predictions) -> None:
    """A column named `prob` may be the true or the predicted class's, not the positive one's."""
    if isinstance(found.outputs, ClassScores) and found.labels is not None:
        given = np.exp(found.outputs.log_probabilities[:, 1])
        excess = [given[found.labels == label] - 0.5 for label in (0, 1)]
        if all(len(each) > 1 and labelling.z_score(each) > labelling.CLEAR for each in excess):
            raise PerturblabError(
                "The one score is high for both classes. Add --kind probabilities if it is the "
                "positive class's, or --kind confidence if it is the true or the predicted class's."
            )


def _reading(parts: Parts, found: Predictions, group: str | None) -> str:
    def listed(items: Sequence[str], noun: str) -> str:
        """Many are only counted, since each of many classes could be one person."""
        return ", ".join(items) if len(items) <= 4 else f"{len(items)} {noun}"

    what = {"labels": "predicted labels", "regression": "a regression's predictions"}.get(
        parts.kind, parts.kind
    )
    if isinstance(found.outputs, ClassScores) and parts.kind != "labels":
        what = f"the scores of {listed(found.names, 'classes')}"
        if parts.scores.shape[1] == 1:
            what = f"the score of {found.names[1]} against {found.names[0]}"
    roles = ["no true labels" if parts.labels is None else f"the truth in {parts.labels.name}"]
    if parts.member_source:
        roles.append(f"membership in {parts.member_source}")
    if group:
        roles.append(f"persons in {group}")
    return f"Read {listed(parts.source, 'columns')} as {what}, with {', '.join(roles)}."


def read_target(path: Path, layout: Layout, others: Path | None = None) -> Saved:
    paths = [path, others] if others else [path]
    each = [_one_model(one, layout) for one in paths]
    with _about(*paths):
        parts = _joined(*each) if others else each[0]
        found = _predictions(parts, layout)
        require_both_kinds(found.member, "The records")
        if parts.labels is None and not layout.label:
            other_columns.check_no_labels_missed(parts.rest, found, layout)
        if parts.scores.shape[1] == 1 and layout.kind == "auto" and parts.kind == "probabilities":
            _check_one_probability(found)
        group = other_columns.group_column(parts.rest, found.member, layout)
        by = other_columns.subgroup_columns(parts.rest, layout)
    keys = parts.rest[[name for name in dict.fromkeys(["id", group]) if name in parts.rest]]
    keys = keys if parts.labels is None else keys.assign(label=parts.labels.to_numpy())
    keys = keys.reset_index(names=each[0].rest.index.name, allow_duplicates=True)
    if others:
        keys.insert(0, "file", np.where(found.member, *(printable(one.name) for one in paths)))
    groups = parts.rest[group] if group else None
    return Saved(found, parts, keys, groups, by, _reading(parts, found, group))


def read_shadow(path: Path, layout: Layout) -> Predictions:
    parts = _one_model(path, layout)
    with _about(path):
        return _predictions(parts, layout)


def _reference(parts: Parts, target: Saved) -> References:
    """Matched by `id` where both files have it, and otherwise by position."""
    ours, marks = target.parts, _membership(parts)
    if "id" in parts.rest and "id" in ours.rest:
        rows = ours.ids.get_indexer(parts.ids)
        if (rows < 0).all():
            raise PerturblabError("It has none of the audited ids.")
    elif len(rows := np.arange(len(marks))) != len(ours.scores):
        raise PerturblabError(
            f"It has {len(rows):,} records, not the {len(ours.scores):,} audited. Add id columns."
        )
    kept, rows = rows >= 0, rows[rows >= 0]
    truth = None if ours.labels is None else ours.labels.iloc[rows]
    if truth is not None and parts.labels is not None:
        same = words(parts.labels[kept]).to_numpy() == words(truth).to_numpy()
        position = pd.to_numeric(parts.labels[kept], errors="coerce").to_numpy()
        if not same.all() and (position != target.predictions.classes[rows]).any():
            raise PerturblabError("It does not list the audited records in their order. Add ids.")
    scores = parts.scores[kept]
    if set(scores) == set(ours.scores):
        scores = scores[ours.scores.columns]
    has_scores = parts.kind not in ("labels", "confidence", "losses", "regression")
    kind = ours.kind if parts.kind == "auto" and scores.shape[1] == 1 else parts.kind
    classes = target.predictions.names if has_scores else None
    if scores.shape[1] == 1 and classes and scores.columns[0] == classes[0]:
        raise PerturblabError(f"Its one score is that of {classes[0]!r}, not of {classes[-1]!r}.")
    model = Predictions.of(scores, target.predictions.member[rows], truth, kind, classes)
    model = replace(model, member=marks[kept], labels=None if has_scores else model.labels)
    return References.of_one(model, target.predictions, rows)


def read_references(paths: list[Path], target: Saved, layout: Layout) -> References | None:
    found = []
    for path in paths:
        with _about(path):
            found += [_reference(parts, target) for parts in read_parts(path, layout)]
    return References.joined(found) if found else None
