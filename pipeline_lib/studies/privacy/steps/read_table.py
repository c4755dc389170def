"""Step: the table's features, labels and persons."""

import numpy as np

from pipeline_lib.data.cells import tidy, words
from pipeline_lib.data.mixed_tables import MixedTable
from pipeline_lib.data.records import check_features, numbered_labels
from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError
from pipeline_lib.progress import log, log_classes
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.privacy.specs import ReadTable
from pipeline_lib.studies.privacy.steps.reading import named_column, read_file


def run(spec: ReadTable, job: Job) -> None:
    file, group = spec.file, spec.file.group_column
    labelled = read_file(file, as_text=[*file.text_columns, group])
    table, spelling = labelled.table, labelled.spelling
    person = np.arange(len(table))
    if group:
        person = words(named_column(table, group, "group_column")).cat.codes.to_numpy(np.int64)
    left_out = [named_column(table, name, "ignore_columns").name for name in file.ignore_columns]
    texts = [spelling[str(named_column(table, n, "text_columns").name)] for n in file.text_columns]
    names = [name for name in table if name not in (*left_out, tidy(group))]
    if not names:
        raise PerturblabError("The table has no feature.")
    features = MixedTable.of(table[names].rename(columns=spelling), texts)
    labels, classes = numbered_labels(labelled.labels)
    check_features(names, features.values, classes=len(classes))

    log_classes(classes, np.bincount(labels).tolist(), doing="records")
    if found := [name for name, values in features.columns.items() if values is not None]:
        log.info("Of %d features, these are text: %s.", len(names), ", ".join(found))
    arrays = {"values": features.values, "label": labels, "person": person, "index": table.index}
    save_arrays(
        job.output,
        arrays,
        columns=features.columns,
        classes=classes,
        place=table.index.name or "row",
    )
