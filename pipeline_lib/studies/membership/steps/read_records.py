"""Step: the records' features and labels."""

import numpy as np

from pipeline_lib.data.records import digit_records, read_records
from pipeline_lib.data.steps.reading import read_source
from pipeline_lib.engine.job import Job
from pipeline_lib.progress import log_classes
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.membership.specs import ReadRecords
from pipeline_lib.studies.membership.splits import check_enough


def run(spec: ReadRecords, job: Job) -> None:
    records = read_source(
        spec.source,
        lambda path: read_records(path, spec.label_column, spec.ignore_columns),
        digit_records,
    )
    log_classes(records.classes, np.bincount(records.labels).tolist(), doing="records")
    check_enough(len(records.labels), spec.members)
    arrays = {
        "features": records.features.astype(np.float32),
        "label": records.labels.astype(np.int64),
    }
    save_arrays(job.output, arrays)
