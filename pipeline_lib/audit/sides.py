"""Joins a user's members and non-members, and refuses those that cannot be compared."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import bdtrc

from pipeline_lib.audit.labels import as_labels
from pipeline_lib.audit.scales import as_array
from pipeline_lib.errors import PerturblabError

SIDES = ("members", "non-members")
OVERLAP_BY_CHANCE = 1e-3


@dataclass(frozen=True)
class Joined:
    """The members, and then the others."""

    records: Any
    """A data frame, an array or a sparse matrix."""
    labels: np.ndarray
    targets: np.ndarray
    """The labels in the shape that they were given in, such as one-hot."""
    member: np.ndarray

    def take(self, rows: np.ndarray) -> tuple[Any, np.ndarray]:
        is_frame = isinstance(self.records, pd.DataFrame)
        return self.records.iloc[rows] if is_frame else self.records[rows], self.targets[rows]

    def column(self, given: Any, name: str) -> Any:
        """`given` names a column, or has the records' values: together, or as a pair of sides."""
        if isinstance(given, tuple) and len(given) == 2:
            return pd.concat([pd.Series(side) for side in given], ignore_index=True)
        if not isinstance(given, str):
            return given
        if not isinstance(self.records, pd.DataFrame) or given not in self.records:
            raise PerturblabError(f"`{name}` is {given!r}, which is not a column of the records.")
        return self.records[given]

    def as_read_by(self, model: Any) -> "Joined":
        """With the columns that the model was fitted on, in their order, if it says which."""
        names = list(getattr(model, "feature_names_in_", []))
        if names and isinstance(self.records, pd.DataFrame) and {*names} <= {*self.records}:
            return replace(self, records=self.records[names])
        return self


def _as_records(given: Any) -> Any:
    if sparse.issparse(given):
        return given.tocsr()
    given = given.to_pandas() if hasattr(given, "to_pandas") else given
    if isinstance(given, pd.DataFrame):
        return given
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        return (given.float() if given.is_floating_point() else given).numpy()
    is_text = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    return np.array(given, object) if is_text else as_array(given)


def _side(given: Any, name: str) -> tuple[Any, np.ndarray]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise PerturblabError(f"Give the {name} as a pair: (X, y).")
    records, targets = _as_records(given[0]), as_array(given[1])
    if not records.ndim or targets.ndim not in (1, 2) or len(targets) != records.shape[0]:
        raise PerturblabError(
            f"The {name} need one label for each record, but X has the shape {records.shape} "
            f"and y {targets.shape}."
        )
    if (missing := pd.isna(targets)).any():
        raise PerturblabError(f"Row {missing.nonzero()[0][0]} of the {name} has no label.")
    return records, targets


def _joined_column(first: pd.Series, second: pd.Series) -> pd.Series:
    kinds = {pd.api.types.is_numeric_dtype(c) for c in (first, second) if c.notna().any()}
    if len(kinds) > 1 and first.dtype != "category" and second.dtype != "category":
        raise PerturblabError(
            f"The column {first.name!r} is {first.dtype} for the members, but {second.dtype} for "
            "the non-members."
        )
    if isinstance(first.dtype, pd.CategoricalDtype):  # Some models read the members' codes.
        known = first.cat.categories
        first = first.cat.add_categories([v for v in second.dropna().unique() if v not in known])
        second = second.astype(object).astype(first.dtype)
    return pd.concat([first, second], ignore_index=True)


def _joined_frames(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    if first.columns.has_duplicates or second.columns.has_duplicates:
        raise PerturblabError("Two columns of the records have the same name.")
    for side, own, other in zip(SIDES, (first, second), (second, first), strict=True):
        if alone := [name for name in own if name not in other]:
            raise PerturblabError(f"Only the {side} have the column {alone[0]!r}.")
    return pd.DataFrame({name: _joined_column(first[name], second[name]) for name in first})


def _joined_records(first: Any, second: Any) -> Any:
    forms = [(isinstance(x, pd.DataFrame), sparse.issparse(x)) for x in (first, second)]
    if forms[0] != forms[1]:
        raise PerturblabError(
            f"The members are of the type {type(first).__name__}, but the non-members of "
            f"{type(second).__name__}. Give both in the form that the model was fitted on."
        )
    if isinstance(first, pd.DataFrame):
        return _joined_frames(first, second)
    if first.shape[1:] != second.shape[1:]:
        raise PerturblabError(
            f"A member has the shape {first.shape[1:]}, but a non-member {second.shape[1:]}."
        )
    if sparse.issparse(first):
        return sparse.vstack([first, second], "csr")
    return np.concatenate([first, second])


def join(members: Any, others: Any) -> Joined:
    (first, first_targets), (second, second_targets) = map(_side, (members, others), SIDES)
    if first_targets.shape[1:] != second_targets.shape[1:]:
        raise PerturblabError(
            f"y has the shape {first_targets.shape} for the members, but {second_targets.shape}."
        )
    # NumPy would join numbers and text as text.
    targets = pd.concat([pd.DataFrame(first_targets), pd.DataFrame(second_targets)]).to_numpy()
    labels = targets[:, 0]
    if targets.shape[1] > 1:
        labels = as_labels(targets, len(targets)).to_numpy().astype(np.int64)
    return Joined(
        records=_joined_records(first, second),
        labels=labels,
        targets=targets.reshape(-1, *first_targets.shape[1:]),
        member=np.arange(len(labels)) < len(first_targets),
    )


def _fingerprints(joined: Joined) -> np.ndarray:
    """Equal for records with the same features and label."""
    records = joined.records
    if sparse.issparse(records):
        records = records @ np.random.default_rng(0).random(records.shape[1])
    elif isinstance(records, np.ndarray) and records.dtype != object:
        rows = [np.ascontiguousarray(row).data for row in records]
        records = [(zlib.crc32(row), zlib.adler32(row)) for row in rows]
    elif isinstance(records, np.ndarray):
        records = records.reshape(len(records), -1)
    table = pd.concat([pd.DataFrame(records), pd.Series(joined.labels)], axis=1, ignore_index=True)
    texts = table.select_dtypes(exclude="number").astype(str)  # A cell may hold a list.
    hashed = pd.util.hash_pandas_object(table.select_dtypes("number").join(texts), index=False)
    return hashed.to_numpy()


def on_both_sides(joined: Joined) -> int:
    """How many non-members equal a member. It is an error if that is more than chance gives.

    Different people can have equal records, and then equal pairs lie within a side as well.
    """
    value, member = pd.factorize(_fingerprints(joined))[0], joined.member
    inside, outside = (np.bincount(value, side) for side in (member, ~member))
    is_pair, share = inside + outside == 2, member.mean()
    across = int((is_pair & (inside == 1)).sum())
    chance = bdtrc(across - 1, int(is_pair.sum()), 2 * share * (1 - share)) if across else 1
    shared = (inside > 0)[value] & ~member
    if chance < OVERLAP_BY_CHANCE or (inside == outside).all():
        raise PerturblabError(
            f"{shared.sum():,} non-members are also among the members, such as row "
            f"{shared.argmax() - member.sum()}. Leave them out of the non-members."
        )
    return int(shared.sum())
