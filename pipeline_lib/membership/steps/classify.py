"""Step: the target, a shadow or a reference model."""

from pipeline_lib.cache.job import Job
from pipeline_lib.membership.splits import reference_half
from pipeline_lib.membership.steps.classifiers import train_and_store
from pipeline_lib.membership.steps.loading import Records


def run(job: Job) -> None:
    records = Records(job)
    rows, (seed, role, number) = records.rows(job.settings["rows"]), job.settings["seed"]
    if role == "reference":
        rows = rows[reference_half(len(rows), number, seed)]
    train_and_store(job, records, rows, records.labels[rows])
