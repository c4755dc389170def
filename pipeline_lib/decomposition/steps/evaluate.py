"""Step: what each model predicts under each perturbation. Scores are left to the tables."""

import torch

from pipeline_lib.cache.job import Job
from pipeline_lib.decomposition.components import perturb
from pipeline_lib.decomposition.recipes import cook
from pipeline_lib.decomposition.steps.loading import Data, load_deltas, load_models
from pipeline_lib.devices import best_device
from pipeline_lib.models.frozen import Predictor
from pipeline_lib.progress import track
from pipeline_lib.storage import save_arrays


def run(job: Job) -> None:
    settings = job.settings
    data = Data(job.inputs["images"], settings["bounds"])
    images, stored = data.images(), load_deltas(job)
    predict = Predictor(load_models(job, data), images, best_device())
    arrays = {"label": data.labels, "clean": predict(images)}
    for name, recipe in track(list(settings["recipes"].items()), "perturbations"):
        delta = cook(recipe, stored, images, data.bounds, **settings["ball"])
        arrays[name] = predict(perturb(images, delta, data.bounds))
    save_arrays(job.output, {k: v.to(torch.int32) for k, v in arrays.items()}, settings=settings)
