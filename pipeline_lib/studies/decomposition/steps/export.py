"""Step: the perturbation file of one architecture."""

from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.decomposition.specs import Export


def run(spec: Export, job: Job) -> None:
    data = StoredImages(spec.images)
    arrays = {"index": data.index, "label": data.labels, "image": data.within(spec.bounds)}
    arrays |= {name: load_perturbation(stored) for name, stored in spec.perturbations.items()}
    save_arrays(
        job.output,
        arrays,
        epsilon=spec.epsilon,
        norm=spec.norm,
        pixel_range=spec.bounds,
        classes=data.classes,
        settings=spec.made_by,
    )
