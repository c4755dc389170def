"""Step: the records' features and labels."""

from pathlib import Path

import numpy as np

from pipeline_lib.data.content import table_hash
from pipeline_lib.data.records import digit_records, read_records
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.job import Job, check_unchanged
from pipeline_lib.progress import log_classes
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.membership.specs import ReadRecords
from pipeline_lib.studies.membership.splits import check_enough


def run(spec: ReadRecords, job: Job) -> None:
    source = spec.source
    if source.download:
        records = read_records(source.download.path, spec.label_column, spec.ignore_columns)
    elif source.path:
        records = read_records(Path(source.path), spec.label_column, spec.ignore_columns)
        check_unchanged(source.path, source.content, table_hash(Path(source.path), Hashes()))
    else:
        records = digit_records()
    log_classes(records.classes, np.bincount(records.labels).tolist(), doing="records")
    check_enough(len(records.labels), spec.members)
    arrays = {
        "features": records.features.astype(np.float32),
        "label": records.labels.astype(np.int64),
    }
    save_arrays(job.output, arrays)
