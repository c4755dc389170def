"""Step: the target, a shadow or a reference model."""

from pipeline_lib.audit.halves import reference_half
from pipeline_lib.engine.job import Job
from pipeline_lib.studies.membership.specs import TrainClassifier
from pipeline_lib.studies.membership.steps.classifiers import train_and_store
from pipeline_lib.studies.membership.steps.loading import StoredRecords


def run(spec: TrainClassifier, job: Job) -> None:
    records, who = StoredRecords(spec.records), spec.identity
    rows = records.rows(spec.rows)
    if who.role == "reference":
        rows = rows[reference_half(len(rows), who.number, who.seed)]
    train_and_store(spec, records, rows=rows, targets=records.labels[rows], output=job.output)
