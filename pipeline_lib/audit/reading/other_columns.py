"""What a file's further columns say: whose each row is, and labels that went unrecognised."""

import numpy as np
import pandas as pd

from pipeline_lib.audit import labels as labelling
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.predictions import FEWEST_RECORDS, Predictions
from pipeline_lib.audit.reading import layout as names
from pipeline_lib.audit.reading.layout import Layout, plain
from pipeline_lib.errors import PerturblabError

LOG_ONE_IN_A_MILLION = -14


def _are_related(first: np.ndarray, second: np.ndarray) -> bool:
    """By a chi-square far beyond chance."""
    counts = pd.crosstab(first, second).to_numpy()
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / counts.sum()
    freedom = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    excess = (((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(2 * freedom)
    return bool(excess > 3 * labelling.CLEAR)


def check_no_labels_missed(rest: pd.DataFrame, found: Predictions, layout: Layout) -> None:
    """Without the labels the attacks are weaker, and unequal class shares can pass for a leak."""
    has_scores = isinstance(found.outputs, ClassScores)
    most = len(found.names) + 1 if has_scores else labelling.MOST_CATEGORIES
    for name, column in rest.items():
        is_other = names.PREDICTION.fullmatch(plain(name)) or plain(name) in names.MEMBER
        if is_other or name in layout.texts or not 2 <= column.nunique() <= most:
            continue
        codes = pd.factorize(column)[0]
        if has_scores:
            is_suspect = _are_related(codes, found.classes)
        else:  # Losses show no class, and only unequal shares of one would do harm.
            is_shared = len(np.intersect1d(codes[found.member], codes[~found.member])) > 1
            is_suspect = is_shared and _are_related(codes, found.member)
        if is_suspect:
            raise PerturblabError(
                f"The column {name!r} could hold the true labels. Say so with --label, or go "
                "without them with --label none."
            )


def _is_person(name: str, inside: np.ndarray, outside: np.ndarray) -> bool:
    """From how often each of a column's values occurs on either side."""
    if max(inside.max(), outside.max()) == 1:  # Two files may each number their rows from 1.
        return False
    if names.PERSON.fullmatch(plain(name)) and plain(name).endswith("id"):
        return True
    if (inside * outside).any() or min(map(np.count_nonzero, (inside, outside))) < FEWEST_RECORDS:
        return False
    share, sizes = inside.sum() / (inside + outside).sum(), inside + outside
    by_chance = np.logaddexp(sizes * np.log(share), sizes * np.log1p(-share)).sum()
    return bool(by_chance < LOG_ONE_IN_A_MILLION and sizes.max() < sizes.sum() / 5)


def group_column(rest: pd.DataFrame, member: np.ndarray, layout: Layout) -> str | None:
    """Unless one is named: an id that repeats, or any column whose repeats keep to one side."""
    if layout.group:
        return names.find(rest.columns, layout.group, (), "--group")
    counts = {}
    for name, column in rest.select_dtypes(exclude="float").items():
        if column.notna().all() and not pd.api.types.is_list_like(column.iloc[0]):
            codes, values = pd.factorize(column)
            sides = [np.bincount(codes[s], minlength=len(values)) for s in (member, ~member)]
            if plain(name) not in names.LABEL and _is_person(name, *sides):
                counts[name] = len(values)
    return min(counts, key=counts.__getitem__, default=None)


def subgroup_columns(rest: pd.DataFrame, layout: Layout) -> dict[str, pd.Series]:
    for name in layout.by:
        if names.PERSON.fullmatch(plain(name.casefold())) and plain(name.casefold()) != "group":
            raise PerturblabError(f"--by {name} would name individuals. Did you mean --group?")
    return {name: rest[names.require(rest, name, "--by")] for name in layout.by}
