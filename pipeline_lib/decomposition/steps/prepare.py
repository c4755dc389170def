"""Step: a sample of a data set's images."""

from pipeline_lib.cache.job import Job
from pipeline_lib.data.images import read_digits, read_images
from pipeline_lib.data.sampling import Sample
from pipeline_lib.storage import save_arrays


def run(job: Job) -> None:
    settings, sample = job.settings, Sample(**job.settings["sample"])
    if settings["content"] == "digits":
        images = read_digits(sample)
    else:
        images = read_images(job.source(), sample, **settings["reading"])
    arrays = {"image": images.pixels, "label": images.labels, "index": images.index}
    save_arrays(job.output, arrays, classes=images.classes, settings=settings)
