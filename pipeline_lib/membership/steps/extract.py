"""Step: a surrogate distilled from the target's defended outputs at one budget."""

from pipeline_lib.cache.job import Job
from pipeline_lib.membership.steps.classifiers import train_and_store
from pipeline_lib.membership.steps.guarded import load_guarded
from pipeline_lib.membership.steps.loading import Records


def run(job: Job) -> None:
    records = Records(job)
    rows = records.rows(job.settings["rows"])
    answers = load_guarded(job.inputs["guarded"], rows).release(job.settings["budget"])
    train_and_store(job, records, rows, answers)
