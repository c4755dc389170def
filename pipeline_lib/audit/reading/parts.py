"""One file, taken apart into scores, membership, labels and further columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline_lib.audit import labels as labelling
from pipeline_lib.audit.catalogue import Kind
from pipeline_lib.audit.reading import layout as names
from pipeline_lib.audit.reading.layout import Layout, find, matching, plain
from pipeline_lib.audit.reading.score_columns import SINGLE, find_scores, kind_by_name, top_scores
from pipeline_lib.audit.scales import check_count
from pipeline_lib.audit.units import earlier_in_group
from pipeline_lib.data.arrays import SUFFIXES, Arrays, read_arrays
from pipeline_lib.data.cells import holds_numbers, matrix, parsed, words
from pipeline_lib.data.delimited import Expected
from pipeline_lib.data.tables import read_table
from pipeline_lib.errors import PerturblabError

SCORE_ARRAYS = ("scores", "probabilities", "probs", "logits")


@dataclass(frozen=True)
class Parts:
    scores: pd.DataFrame
    """Each column is named after its class, where the file tells it."""
    source: list[str]
    """What the file calls those columns."""
    kind: Kind
    member_source: str | None
    member: np.ndarray | None
    labels: pd.Series | None
    rest: pd.DataFrame
    """The other columns. Its index is each record's line or row."""

    @cached_property
    def ids(self) -> pd.MultiIndex:
        """Rows that share an id are told apart by their order."""
        ids = words(self.rest["id"])
        turn = earlier_in_group(ids.cat.codes.to_numpy(), np.ones(len(ids), np.int64))
        return pd.MultiIndex.from_arrays([ids, turn])


def _one_hot_columns(table: pd.DataFrame) -> list[str]:
    """Labels as `pandas.get_dummies` writes them."""
    for stem in names.LABEL:
        columns = [name for name in table.columns if name.startswith(f"{stem}_")]
        if len(columns) > 1 and table[columns].isin([0, 1]).all(axis=None):
            return columns
    return []


def _member_column(table: pd.DataFrame, layout: Layout) -> str | None:
    name = find(table.columns, layout.member, names.MEMBER, "--member")
    if not name or layout.member:
        return name
    for split in (column for column in table.columns if plain(column) in names.SPLIT):
        values = set(words(table[split].drop_duplicates(), missing=""))
        if split == name and values == {"0", "1"}:
            raise PerturblabError(
                f"If 1 in {name!r} marks the members, say so with --member {name}. Otherwise "
                "write train and test."
            )
        if "train" in values and values <= {*labelling.YES, *labelling.NO}:
            by_name, by_split = (labelling.membership(table[each]) for each in (name, split))
            if (by_name & ~by_split).any():
                raise PerturblabError(f"Say with --member whether to use {name!r} or {split!r}.")
    return name


def _take_labels(table: pd.DataFrame, layout: Layout) -> tuple[pd.Series | None, list[str]]:
    """The labels, and the columns that they came from."""
    if name := find(table.columns, layout.label, names.LABEL, "--label"):
        for other in filter(names.TRUTH.fullmatch, [] if layout.label else table.columns):
            first, second = (pd.factorize(table[each])[0] for each in (name, other))
            if (first != second).any():
                raise PerturblabError(f"Say with --label whether to use {name!r} or {other!r}.")
        return table[name], [name]
    if not layout.label and (columns := _one_hot_columns(table)):
        found = labelling.as_labels(table[columns].astype(int), len(table))
        return found.set_axis(table.index), columns
    return None, []


def _check_loss(table: pd.DataFrame, name: str, labels: pd.Series) -> None:
    """A column named `loss` may be a feature. A real loss grows with the prediction's error."""
    for other in matching(names.PREDICTION, table.columns):
        if holds_numbers(table[other]) and holds_numbers(labels):
            error = pd.Series(np.abs(parsed(table[other]) - parsed(labels)))
        else:
            error = pd.Series(words(table[other]).to_numpy() != words(labels).to_numpy())
        ranks = error.rank(), pd.Series(parsed(table[name])).rank()
        if min(each.nunique() for each in ranks) > 1 and ranks[0].corr(ranks[1]) < 0.2:
            raise PerturblabError(f"Say with --scores whether to audit {name} or {other}.")


def _from_table(path: Path, layout: Layout) -> Parts:
    description = "a column such as 'member', 'label' or 'p0' (see --member, --label and --scores)"
    table = read_table(path, Expected(layout.is_known, layout.is_text, description))
    if table.empty:
        raise PerturblabError("There are no records below the header.")
    marks = _member_column(table, layout)
    labels, taken = _take_labels(table.drop(columns=marks or []), layout)
    taken += [marks] if marks else []
    candidates = table.drop(columns=list({*taken, *layout.texts} & set(table)))
    classes = set() if labels is None else set(words(labels.drop_duplicates()))
    found = find_scores(candidates, layout, classes)
    kind, source = found.kind if layout.kind == "auto" else layout.kind, list(found.classes)
    check_count(len(table) * len(source))
    if kind == "losses" and labels is not None and not layout.scores:
        _check_loss(candidates, source[0], labels)
    if (top := top_scores(candidates, found, classes)) is not None and layout.kind == "auto":
        scores, kind = top, "probabilities"
    elif kind == "labels":
        scores = table[source].set_axis(list(found.classes.values()), axis=1)
    else:
        values = matrix(table, source, infinite=True)
        scores = pd.DataFrame(values, table.index, list(found.classes.values()), copy=False)
    member = labelling.membership(table[marks]) if marks else None
    return Parts(
        scores=scores,
        source=source,
        kind=kind,
        member_source=marks,
        member=member,
        labels=labels,
        rest=table.drop(columns=source),
    )


def _score_array(arrays: Arrays, layout: Layout) -> tuple[str, Kind]:
    if layout.scores:
        name = names.require(arrays, layout.scores, "--scores")
    else:
        usual = [name for name in SCORE_ARRAYS if name in arrays]
        usual += [name for pattern, _ in SINGLE for name in matching(pattern, arrays)]
        if not usual:
            raise PerturblabError(f"Say with --scores which of {', '.join(arrays)} are the scores.")
        name = usual[0]
    kind = kind_by_name(name)
    return name, "auto" if kind == "labels" else kind


def _from_arrays(path: Path, layout: Layout) -> Iterator[Parts]:
    """A `member` of shape (models, N) gives the parts of each model."""
    arrays = {
        name: np.char.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array
        for name, array in read_arrays(path).items()
    }
    name, named_kind = _score_array(arrays, layout)
    marks = find(arrays, layout.member, names.MEMBER, "--member")
    scores, member = arrays[name], arrays[marks] if marks else None
    if not scores.size or not 1 <= scores.ndim <= 3:
        raise PerturblabError(f"{name} must have a row per record, and a column per class.")
    is_stack = scores.ndim == 3 or (
        member is not None and member.shape == scores.shape and min(member.shape) > 1 < member.ndim
    )
    stack = scores if is_stack else scores[None]
    models, count = stack.shape[:2]
    if member is not None and member.size != models * count:
        raise PerturblabError(f"{marks} has shape {member.shape}, but {name} has {scores.shape}.")
    if is_stack and member is not None and models > 1 and member.shape[0] != models:
        raise PerturblabError(f"{marks} must have a row per model, as {name} has.")
    index = pd.RangeIndex(count, name="row")
    columns = {
        key: a.reshape(count) for key, a in arrays.items() if a.shape in [(count,), (count, 1)]
    }
    rest, labels = pd.DataFrame(columns, index).drop(columns=name, errors="ignore"), None
    if key := find(arrays, layout.label, names.LABEL, "--label"):
        labels = labelling.as_labels(arrays[key], count).set_axis(index)
    if stack[0].size > count and named_kind != "logits":
        named_kind = "auto"
    for number, values in enumerate(stack.reshape(models, count, -1)):
        own = None if member is None else pd.Series(member.reshape(models, -1)[number], name=marks)
        yield Parts(
            scores=pd.DataFrame(values, index, [""] if values.shape[1] == 1 else None, copy=False),
            source=[name],
            kind=named_kind if layout.kind == "auto" else layout.kind,
            member_source=marks,
            member=None if own is None else labelling.membership(own),
            labels=labels,
            rest=rest,
        )


def read_parts(path: Path, layout: Layout) -> Iterator[Parts]:
    """Those of each model in the file."""
    if path.suffix.lower() in SUFFIXES:
        yield from _from_arrays(path, layout)
    else:
        yield _from_table(path, layout)
