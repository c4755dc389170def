"""Step: a surrogate distilled from the target's defended outputs at one budget."""

from pipeline_lib.engine.job import Job
from pipeline_lib.studies.membership.specs import Extract
from pipeline_lib.studies.membership.steps.classifiers import train_and_store
from pipeline_lib.studies.membership.steps.loading import StoredRecords, load_noise


def run(spec: Extract, job: Job) -> None:
    records = StoredRecords(spec.records)
    rows = records.rows(spec.rows)
    answers = load_noise(spec.noise, rows).release(spec.budget)
    train_and_store(spec, records, rows=rows, targets=answers, output=job.output)
