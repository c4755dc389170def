"""Step: a sample of a data set's images."""

from pathlib import Path

from pipeline_lib.data.content import images_hash
from pipeline_lib.data.images import read_digits, read_images
from pipeline_lib.data.specs import Prepare
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.job import Job, check_unchanged
from pipeline_lib.progress import log, log_classes
from pipeline_lib.storage import save_arrays


def run(spec: Prepare, job: Job) -> None:
    source = spec.source
    if source.download:
        images = read_images(source.download.path, spec.sample, spec.reading)
    elif source.path:
        images = read_images(Path(source.path), spec.sample, spec.reading)
        present = images_hash(Path(source.path), Hashes(), bool(spec.reading.classes))
        check_unchanged(source.path, source.content, present)
    else:
        images = read_digits(spec.sample)
    log_classes(images.classes, images.found.tolist(), doing="images")
    log.info("Took %d of them for the %s split.", len(images.labels), spec.sample.split)
    arrays = {"image": images.pixels, "label": images.labels, "index": images.index}
    save_arrays(job.output, arrays, classes=images.classes)
