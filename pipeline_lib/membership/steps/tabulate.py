"""Step: the records and their splits."""

import numpy as np

from pipeline_lib.cache.job import Job
from pipeline_lib.data.records import read_records
from pipeline_lib.membership.splits import make_splits
from pipeline_lib.storage import save_arrays


def run(job: Job) -> None:
    settings = job.settings
    if settings["content"] == "digits":
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        features = pixels / 16
    else:
        columns = settings["label_column"], settings["ignore_columns"]
        features, labels = read_records(job.source(), *columns)
    splits = make_splits(len(labels), settings["members"], settings["seed"])
    arrays = {"features": features.astype(np.float32), "label": labels.astype(np.int64)}
    save_arrays(job.output, arrays | splits, settings=settings)
