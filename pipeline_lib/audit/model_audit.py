"""The audit of a fitted model in one call: it trains the references, queries all, and judges."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from pipeline_lib.audit import neighbours, scales, sides, verdict
from pipeline_lib.audit.answers import (
    Answers,
    Questions,
    are_images,
    audit_answers,
    can_be_perturbed,
)
from pipeline_lib.audit.catalogue import DELTA, FEWEST_QUERIES, MOST_REFERENCES
from pipeline_lib.audit.estimator_responder import positions
from pipeline_lib.audit.labels import first_foreign
from pipeline_lib.audit.model_work import Work, fit_and_ask_all
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.own_model import (
    OwnModel,
    Train,
    responder_of,
)
from pipeline_lib.audit.predictions import Predictions, require_both_kinds
from pipeline_lib.audit.robustness import affordable_queries
from pipeline_lib.errors import PerturblabError, blaming

# How many labels a target is asked for in all. Only a network on a table answers cheaply.
LABELS_WITH_NO_SCORES, LABELS_OF_A_NETWORK = 2**22, 2**19
IMAGE_SHIFT = 2


def _label_positions(joined: sides.Joined, classes: list[Any] | None) -> np.ndarray:
    if classes is None:
        return np.zeros(len(joined.member), np.int64)
    found = positions(joined.labels, classes)
    if (odd := first_foreign(found, joined.member)) is not None:
        first, known = joined.labels.tolist()[odd], np.array(classes[:10]).tolist()
        raise PerturblabError(
            f"The label {first!r} is not among the model's classes, such as {known}."
        )
    return found


def _reader(
    joined: sides.Joined, labels: np.ndarray, classes: list[Any] | None
) -> Callable[[np.ndarray, np.ndarray], Predictions]:
    if classes is None:
        return lambda scores, marks: Predictions.of(scores, marks, joined.labels, "regression")
    scales.check_count(len(labels) * len(classes))
    names = [str(name) for name in classes]
    return lambda scores, marks: Predictions(ClassScores(scores), marks, labels, names)


def _queries(given: int | None, joined: sides.Joined, own: OwnModel) -> int:
    if given and given < FEWEST_QUERIES:
        raise PerturblabError(f"`queries` must be 0, or at least {FEWEST_QUERIES}.")
    if own.classes is None or not can_be_perturbed(joined.records):
        return 0
    if given is not None:
        return given
    if not own.has_scores:
        return affordable_queries(len(joined.member), LABELS_WITH_NO_SCORES)
    if own.is_network and not are_images(joined.records):
        return affordable_queries(len(joined.member), LABELS_OF_A_NETWORK)
    return FEWEST_QUERIES


def _subgroups(by: Any, joined: sides.Joined) -> dict[str, Any]:
    names = [by] if isinstance(by, str) else by
    if isinstance(names, list) and len(names) < len(joined.member):
        return {name: joined.column(name, "by") for name in names}
    return verdict.named_columns(joined.column(by, "by"))


def _without_failures(
    found: Iterable[Answers | PerturblabError], failures: list[PerturblabError]
) -> Iterator[Answers]:
    for each in found:
        if isinstance(each, Answers):
            yield each
        else:
            failures.append(each)


def _notes(*, own: OwnModel, repeated: int, failures: list[PerturblabError]) -> Iterator[str]:
    if not own.has_scores:
        yield "The model gives no scores, so its labels were audited."
    if repeated:
        yield f"{repeated:,} non-members equal a member. That could be chance, so they were kept."
    if failures:
        yield f"Left out: {len(failures)} reference models that failed. {failures[0]}"


def _write_report(
    result: verdict.Audit, folder: Path, *, name: str, references: int, seed: int
) -> None:
    from pipeline_lib.audit.output_folder import write_folder
    from pipeline_lib.audit.report import Occasion, render_audit, summarise

    occasion = Occasion.of_queries(name, references=references, seed=seed)
    summary = summarise(result, occasion)
    rows = np.concatenate([np.arange(side.sum()) for side in (result.member, ~result.member)])
    files = render_audit(result, pd.DataFrame({"row": rows}), occasion, summary)
    write_folder(folder, files, summary)


def audit_model(
    model: Any,
    members: tuple[Any, Any],
    others: tuple[Any, Any],
    train: Train | None = None,
    *,
    references: int = 16,
    queries: int | None = None,
    groups: Any = None,
    by: str | list[str] | Mapping[str, Any] | Any = None,
    delta: float = DELTA,
    seed: int = 0,
    jobs: int = -1,
    report: str | Path | None = None,
    progress: bool = True,
) -> verdict.Audit:
    """Audits a model that was fitted on `members`, (X, y), and never saw `others`.

    `train(X, y)` returns a newly trained model. An estimator needs none, since it can be copied.
    Results for each record list the members first. docs/auditing-models.md has the rest.
    """
    from pipeline_lib.audit.output_folder import replacing

    with replacing(Path(report), inputs=[]) if report else nullcontext():
        if not 0 <= references <= MOST_REFERENCES or references % 2:
            raise PerturblabError(f"`references` must be even, and from 0 to {MOST_REFERENCES:,}.")
        joined = sides.join(members, others)
        require_both_kinds(joined.member, "The records")
        groups, by = joined.column(groups, "groups"), _subgroups(by, joined)
        repeated, joined = sides.on_both_sides(joined), joined.as_read_by(model)
        own = OwnModel.of(model, joined, members=members, train=train)
        if references:
            own.require_training()
        labels = _label_positions(joined, own.classes)
        read = _reader(joined, labels, own.classes)
        with blaming(advice="The model fails on the records."):
            scores = responder_of(model, joined.records, own.classes).scores(joined.records)
        persons, _ = verdict.check(read(scores, joined.member), groups=groups, by=by, delta=delta)

        shift = IMAGE_SHIFT if are_images(joined.records) else 0
        views = neighbours.views(shift=shift, flip=bool(shift))
        questions = Questions(joined.records, labels, _queries(queries, joined, own), seed, views)
        person = np.arange(len(labels)) if persons is None else persons.cat.codes.to_numpy(np.int64)
        found = fit_and_ask_all(
            model, Work(own, joined, questions), person=person, references=references, jobs=jobs
        )
        shown = tqdm(
            found, "Fitting and querying", 1 + references, unit="model", disable=not progress
        )
        failures: list[PerturblabError] = []
        result = audit_answers(
            _without_failures(shown, failures),
            read,
            queries=questions.queries,
            groups=groups,
            by=by,
            delta=delta,
            seed=seed,
        )
        notes = _notes(own=own, repeated=repeated, failures=failures)
        result = replace(result, notes=[*notes, *result.notes])
        if report:
            fitted = references - len(failures)
            _write_report(
                result, Path(report), name=type(model).__name__, references=fitted, seed=seed
            )
    return result
