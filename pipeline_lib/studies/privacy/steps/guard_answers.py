"""Step: one model's answers behind MemGuard."""

from dataclasses import replace

import numpy as np

from pipeline_lib.audit.api import MemGuard
from pipeline_lib.audit.scales import exact_log
from pipeline_lib.engine.job import Job
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.privacy.specs import GuardAnswers
from pipeline_lib.studies.privacy.steps.loading import load_answers, queries_of, save_answers

# On each side, as MemGuard's authors trained its classifier.
LEARNING_RECORDS = 1000


def run(spec: GuardAnswers, job: Job) -> None:
    answers = load_answers(spec.answers)
    spare = load_arrays(spec.answers.path, ["spare_scores"])["spare_scores"]
    members = answers.scores[0, answers.trained]
    guard = MemGuard(members[:LEARNING_RECORDS], spare[:LEARNING_RECORDS], "logits", seed=spec.seed)
    defended = np.array([guard.defend(view, spec.budget) for view in answers.scores], np.float64)
    is_plain = np.abs(defended[0] - np.exp(answers.scores[0])).sum(1) < 1e-5
    answers = replace(answers, scores=exact_log(defended))
    save_answers(
        job.output,
        answers,
        spare_scores=spare,
        queries=queries_of(spec.answers),
        undefended=is_plain.mean(),
    )
