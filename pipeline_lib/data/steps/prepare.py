"""Step: a sample of a data set's images."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline_lib.data.content import images_hash, table_hash
from pipeline_lib.data.images import read_digits, read_images
from pipeline_lib.data.sampling import Images
from pipeline_lib.data.specs import Prepare
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.job import Job, check_unchanged
from pipeline_lib.progress import log, log_classes, track
from pipeline_lib.storage import blocks, save_blocks


def open_sample(spec: Prepare) -> Images:
    if spec.source.download:
        return read_images(spec.source.download.path, spec.sample, spec.reading)
    if spec.source.path:
        return read_images(Path(spec.source.path), spec.sample, spec.reading)
    return read_digits(spec.sample)


def _parts(spec: Prepare, images: Images) -> Iterator[dict[str, np.ndarray]]:
    for rows in track(blocks(len(images.labels), images.shape), doing="images"):
        yield {"image": images.read(rows)}
    yield {"label": images.labels, "index": images.index}
    if images.targets is not None:
        yield {"target": images.targets}
    if labels := spec.reading.labels:
        check_unchanged(labels.path, labels.content, table_hash(Path(labels.path), Hashes()))
    if path := spec.source.path:
        present = images_hash(Path(path), Hashes(), bool(spec.reading.classes), bool(labels))
        check_unchanged(path, spec.source.content, present)


def run(spec: Prepare, job: Job) -> None:
    images = open_sample(spec)
    save_blocks(job.output, _parts(spec, images), classes=images.classes)
    log_classes(images.classes, images.found.tolist(), doing="images")
    log.info("Took %d of them.", len(images.labels))
