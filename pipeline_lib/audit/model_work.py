"""Fits the references of a user's model on all cores, and queries each model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from pipeline_lib.audit import sides
from pipeline_lib.audit.answers import Answers, Questions
from pipeline_lib.audit.halves import reference_rows
from pipeline_lib.audit.own_model import OwnModel, device_of, responder_of, sparing
from pipeline_lib.errors import PerturblabError, blaming
from pipeline_lib.seeds import derive


@dataclass(frozen=True)
class Work:
    """What a worker needs for any model of the audit."""

    own: OwnModel
    joined: sides.Joined
    questions: Questions

    def ask_target(self, model: Any) -> Answers:
        with blaming(advice="The model fails on a query."):
            responder = responder_of(model, self.joined.records, self.own.classes)
            return self.questions.put_to(responder, self.joined.member, is_reference=False)

    def fit_and_ask(self, number: int, trained: np.ndarray) -> Answers | PerturblabError:
        """The first two must succeed. A later one's error is returned, and the audit goes on."""
        try:
            with blaming(advice=f"Reference model {number} failed."):
                seed = derive(self.questions.seed, "reference", number)
                model = self.own.fit(*self.joined.take(np.flatnonzero(trained)), seed)
                responder = responder_of(model, self.joined.records, self.own.classes)
                return self.questions.put_to(responder, trained, is_reference=True)
        except PerturblabError as error:
            if number >= 2:
                return error
            if self.own.train:
                raise
            raise PerturblabError(
                f"{error}\nIf `fit` needs more than X and y, pass `train`."
            ) from error


def fit_and_ask_all(
    model: Any, work: Work, *, person: np.ndarray, references: int, jobs: int
) -> Iterator[Answers | PerturblabError]:
    """The target's answers, and then each reference's."""
    own, member, questions = work.own, work.joined.member, work.questions
    # Workers would each start on the same GPU, and one model leaves it little to spare.
    if not references or (own.is_network and device_of(model).type != "cpu"):
        jobs = 1
    # Where the target learned from a small share of the records, so do the references.
    parts = max(min(round(1 / member.mean()), references // 2), 2)
    is_here = effective_n_jobs(jobs) == 1
    with sparing(model, own.train if is_here else None) as watched:
        work = replace(work, own=replace(own, train=watched or own.train))
        tasks = [delayed(work.ask_target)(model)]
        for number in range(references):
            trained = reference_rows(
                questions.labels,
                person,
                member=member,
                number=number,
                seed=questions.seed,
                parts=parts,
            )
            tasks.append(delayed(work.fit_and_ask)(number, trained))
        yield from Parallel(jobs, return_as="generator", batch_size=1)(tasks)
