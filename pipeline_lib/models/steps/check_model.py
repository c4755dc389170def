"""Step: whether a stored model fits the images and their labels."""

from pipeline_lib.engine.job import Job
from pipeline_lib.files import write_json
from pipeline_lib.models.specs import CheckModel
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model

IMAGES = 64


def run(spec: CheckModel, job: Job) -> None:
    model, data = load_model(spec.model.path), StoredImages(spec.images)
    data.check(model, spec.checks, device=job.device(), enough=IMAGES)
    write_json(job.output, {})
