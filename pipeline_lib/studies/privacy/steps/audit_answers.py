"""Step: every attack on one defended target, as the folder that `perturblab audit` writes."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline_lib.audit import defences
from pipeline_lib.audit.answers import Answers, audit_answers
from pipeline_lib.audit.metrics import wilson
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.report import Occasion, render_audit, summarise
from pipeline_lib.audit.scales import exact_log
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.job import Job
from pipeline_lib.files import json_bytes
from pipeline_lib.reporting.bundle import write_folder_artifact
from pipeline_lib.storage import load_arrays, load_attributes
from pipeline_lib.studies.privacy.specs import AuditAnswers
from pipeline_lib.studies.privacy.steps.loading import StoredPopulation, load_answers, queries_of


def _subgroups(file: Artifact | None, rows: np.ndarray) -> dict[str, np.ndarray]:
    if not file:
        return {}
    names, codes = json.loads(load_attributes(file.path)["names"]), load_arrays(file.path)["codes"]
    return {
        name: np.array(names[name])[each[rows]] for name, each in zip(names, codes, strict=True)
    }


def run(spec: AuditAnswers, job: Job) -> None:
    population = StoredPopulation(spec.population)
    labels, others = population.labels[population.audited], ~population.member

    def defended(artifact: Artifact) -> Answers:
        answers = load_answers(artifact)
        if not spec.defence:
            return answers
        views = [defences.simple(spec.defence, np.exp(view)) for view in answers.scores]
        return replace(answers, scores=exact_log(np.array(views)))

    def read(scores: np.ndarray, trained: np.ndarray) -> Predictions:
        return Predictions(ClassScores(scores), trained, labels, population.classes)

    result = audit_answers(
        map(defended, [spec.target, *spec.references]),
        read,
        queries=queries_of(spec.target),
        groups=population.person if population.person.max() + 1 < len(labels) else None,
        by=_subgroups(spec.subgroups, population.audited),
        delta=spec.delta,
        seed=population.seed,
    )
    occasion = Occasion.of_queries(
        spec.title, references=len(spec.references), seed=population.seed
    )
    summary = summarise(result, occasion)
    keys = pd.DataFrame({population.attributes.get("place", "index"): population.index})
    files = render_audit(result, keys, occasion, summary) | {"audit.json": json_bytes(summary)}

    # Before the defence, which keeps the label even where rounding ties its score with another.
    accuracy = float((load_answers(spec.target).scores[0].argmax(1) == labels)[others].mean())
    facts = {
        "accuracy": [accuracy, *wilson(accuracy, result.sizes[1])],
        "commonest_class": float(np.bincount(labels[others]).max() / others.sum()),
        "sizes": [int(side.sum()) for side in (population.member, others)],
        "undefended": load_attributes(spec.target.path).get("undefended"),
        "leaks": result.leaks,
        "epsilon": result.epsilon,
    }
    write_folder_artifact(job.output, files, facts)
