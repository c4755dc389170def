"""Finds the columns that hold the model's outputs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline_lib.audit.catalogue import Kind
from pipeline_lib.audit.labels import in_order
from pipeline_lib.audit.reading import layout as names
from pipeline_lib.audit.reading.layout import Layout, matching, plain
from pipeline_lib.audit.scales import are_probabilities, check_count
from pipeline_lib.data.cells import holds_numbers, matrix, numbers, tidy, word, words
from pipeline_lib.errors import PerturblabError

SAMPLED_ROWS, MOST_OBVIOUS_CLASSES = 200, 20
NUMBER = re.compile(r"-?\d+")
# In order of preference.
SINGLE: list[tuple[re.Pattern[str], Kind]] = [
    (names.PROBABILITY, "probabilities"),
    (names.LOGIT, "logits"),
    (names.LOSS, "losses"),
    (names.CONFIDENCE, "confidence"),
    (names.LOG_PROBABILITY, "confidence"),
    (names.SCORE, "auto"),
    (names.PREDICTION, "labels"),
]


@dataclass(frozen=True)
class ScoreColumns:
    classes: dict[str, str]
    """Each column, in order, with the class that its name gives."""
    kind: Kind = "auto"


def _readings(name: str) -> Iterator[tuple[str, str]]:
    """The ways to read a name as a stem and a class: `p0`, `prob_cat`, `P(cat)`, `cat_prob`."""
    yield "", word(name)
    if numbered := re.fullmatch(r"(\D+?)(\d+)", name):
        yield plain(numbered[1]), word(numbered[2])
    for gap in re.finditer(r"(?<=\w)[ _.:=(\[]+", name):
        before, after = name[: gap.start()], name[gap.end() :].rstrip(")]")
        yield plain(before), word(after)
        if any(pattern.fullmatch(plain(after)) for pattern in names.OF_CLASSES):
            yield plain(after), word(before)


def _sum_to_one(table: pd.DataFrame, columns: list[str]) -> bool:
    try:
        sample = matrix(table.iloc[:SAMPLED_ROWS], columns)
    except PerturblabError:
        return False
    return bool(are_probabilities(sample).mean() > 0.9 and not np.isin(sample, (0, 1)).all())


def _families(table: pd.DataFrame, labels: set[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Columns of numbers that share a stem, and are numbered or named after classes."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name in table.columns:
        if pd.api.types.is_numeric_dtype(table[name]) or holds_numbers(table[name]):
            for stem, tag in _readings(name):
                found[stem][name] = tag
    spelt = {plain(label) for label in labels}
    for stem, family in found.items():
        numbered = {name: tag for name, tag in family.items() if NUMBER.fullmatch(tag)}
        labelled = {name: tag for name, tag in family.items() if plain(tag) in spelt}
        if len(numbered) > 1 and len(numbered) >= len(labelled):
            yield stem, dict(sorted(numbered.items(), key=lambda item: int(item[1])))
        elif len(family) > 1 and _sum_to_one(table, list(family)):
            yield stem, family
        elif len(labelled) > 1:
            yield stem, family if stem and not _sum_to_one(table, list(labelled)) else labelled
        elif len(family) > 1 and stem and not labels:
            yield stem, family
        elif len(single := labelled or numbered) == 1 and stem:
            yield stem, single


def _of_family(stem: str, family: dict[str, str], labels: set[str]) -> ScoreColumns:
    tags = list(family.values())
    if len(tags) > 1 and all(map(NUMBER.fullmatch, tags)):
        if len(set(tags)) < len(tags):
            raise PerturblabError(f"Two of the {stem} columns have the same number.")
        start = min(int(tags[0]), 1)
        in_a_row = tags == [str(number) for number in range(start, start + len(tags))]
        if not in_a_row and not (labels and labels <= set(tags)):
            raise PerturblabError(
                f"The score columns are not numbered one by one from {stem}{start}. "
                "If none is missing, list them with --scores."
            )
    if names.LOGIT.fullmatch(stem):
        return ScoreColumns(family, "logits")
    is_one_probability = len(family) == 1 and names.PROBABILITY.fullmatch(stem)
    return ScoreColumns(family, "probabilities" if is_one_probability else "auto")


def _kind_of_prediction(column: pd.Series, labels: set[str]) -> Kind:
    """A column named like `prediction` holds labels, one probability or a regression's values."""
    if pd.api.types.is_bool_dtype(column) or not holds_numbers(column):
        return "labels"
    values = numbers(column)
    if not (values % 1).any() and len(labels) <= MOST_OBVIOUS_CLASSES:
        return "labels"
    if len(labels) <= 2:
        return "auto"
    if (values % 1).any() or not all(map(NUMBER.fullmatch, labels)):
        return "regression"
    raise PerturblabError(
        f"Say with --kind whether the whole numbers in {column.name!r} are labels or regression."
    )


def kind_by_name(name: str) -> Kind:
    for pattern, kind in SINGLE:
        if pattern.fullmatch(plain(name)):
            return kind
    return "auto"


def _single(table: pd.DataFrame, name: str, labels: set[str], given: Kind) -> ScoreColumns:
    kind = kind_by_name(name)
    if kind == "labels" and given == "auto":
        kind = _kind_of_prediction(table[name], labels)
    return ScoreColumns({name: ""}, kind)


def _given(table: pd.DataFrame, layout: Layout, scores: str, labels: set[str]) -> ScoreColumns:
    if "," in scores:
        listed = [names.require(table.columns, name, "--scores") for name in scores.split(",")]
        for stem, family in _families(table[listed], labels):
            if stem and len(family) == len(listed) and labels & set(family.values()):
                return ScoreColumns({name: family[name] for name in listed})
        return ScoreColumns({name: word(name) for name in listed})
    prefix = plain(tidy(scores))
    family = dict(_families(table, labels)).get(prefix, {})
    if len(family) > 1 or (family and tidy(scores) not in table):
        return _of_family(prefix, family, labels)
    name = names.require(table.columns, scores, "--scores")
    for stem, family in _families(table[[name]], labels):
        return _of_family(stem, family, labels)
    return _single(table, name, labels, layout.kind)


def _choose(options: list[ScoreColumns]) -> ScoreColumns:
    if len({tuple(option.classes) for option in options}) > 1:
        shown = [",".join(list(option.classes)[:3]) for option in options]
        raise PerturblabError(f"Say with --scores whether to audit {' or '.join(shown)}.")
    return options[0]


def _check_no_score_missed(table: pd.DataFrame, predicted: str) -> None:
    """Labels alone understate a leak, so a probability beside them must not be passed over."""
    for name, column in table.select_dtypes("float").items():
        if name != predicted and column.between(0, 1).all() and column.nunique() > 2:
            sides = pd.crosstab(column > 0.5, table[predicted])
            if (
                re.search("prob|score|conf", name)
                or sides.max().sum() > 0.99 * len(column) > sides.sum(axis=1).max()
            ):
                raise PerturblabError(f"Say with --scores whether to audit {name} or {predicted}.")


def top_scores(table: pd.DataFrame, found: ScoreColumns, labels: set[str]) -> pd.DataFrame | None:
    """A predicted label beside its probability gives each record's top score, as PyCaret's do."""
    name = next(iter(found.classes))
    beside = matching(names.PREDICTION, table.columns)
    if found.kind != "confidence" or "true" in name or len(beside) != 1 or len(labels) < 2:
        return None
    classes, predicted, top = in_order(list(labels)), words(table[beside[0]]), numbers(table[name])
    if not predicted.isin(classes).all() or top.min() < 1 / len(classes) - 0.01 or top.max() > 1:
        return None
    check_count(len(table) * len(classes))
    rest = 1 - top if len(classes) == 2 else 0 * top
    is_top = predicted.to_numpy(object)[:, None] == np.array(classes, object)
    return pd.DataFrame(np.where(is_top, top[:, None], rest[:, None]), table.index, classes)


def find_scores(table: pd.DataFrame, layout: Layout, labels: set[str]) -> ScoreColumns:
    """`table` lacks the columns that have other roles. `labels` are the true labels, if any."""
    if layout.scores:
        return _given(table, layout, layout.scores, labels)
    families = list(_families(table, labels)) if layout.kind != "regression" else []
    several = [(stem, family) for stem, family in families if len(family) > 1]
    known = [(s, f) for s, f in families if any(p.fullmatch(s) for p in names.OF_CLASSES)]
    if layout.kind in ("auto", "probabilities", "logits"):
        for tier in (
            [(stem, family) for stem, family in several if stem == "p"],
            [(stem, family) for stem, family in several if _sum_to_one(table, list(family))],
            [(stem, family) for stem, family in known if len(family) > 1],
            [(stem, family) for stem, family in several if not stem],
            known,
        ):
            if tier:
                return _choose([_of_family(stem, family, labels) for stem, family in tier])
    asked = [each for each in SINGLE if each[1] == layout.kind.replace("regression", "labels")]
    for pattern, _ in SINGLE if layout.kind == "auto" else asked + SINGLE:
        if found := matching(pattern, table.columns):
            chosen = _choose([_single(table, name, labels, layout.kind) for name in found])
            if chosen.kind == "labels" and layout.kind == "auto":
                _check_no_score_missed(table, found[0])
            return chosen
    raise PerturblabError(
        "Found no score columns, such as p0, p1, ..., one `prob`, a `loss` or a `prediction`. "
        "Name them, or their prefix, with --scores."
    )
