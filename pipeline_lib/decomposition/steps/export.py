"""Step: the perturbation file of one architecture."""

from pipeline_lib.cache.job import Job
from pipeline_lib.decomposition.recipes import cook
from pipeline_lib.decomposition.steps.loading import Data, load_deltas
from pipeline_lib.storage import save_arrays


def run(job: Job) -> None:
    settings = job.settings
    data = Data(job.inputs["images"], settings["bounds"])
    images, stored = data.images(), load_deltas(job)
    arrays = {"index": data.index, "label": data.labels, "image": images} | {
        name: cook(recipe, stored, images, data.bounds, **settings["ball"])
        for name, recipe in settings["recipes"].items()
    }
    attributes = settings["ball"] | {"pixel_range": tuple(data.bounds), "classes": data.classes}
    save_arrays(job.output, arrays, **attributes, settings=settings["made_by"])
