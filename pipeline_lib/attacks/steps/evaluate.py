"""Step: what each model predicts under each perturbation. Scores are left to the tables."""

import torch

from pipeline_lib.attacks.components import perturb
from pipeline_lib.attacks.specs import Evaluate
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.hardware.devices import best_device
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.progress import track
from pipeline_lib.storage import save_arrays


def run(spec: Evaluate, job: Job) -> None:
    data = StoredImages(spec.images)
    images = data.within(spec.bounds)
    models = [load_model(model.path, spec.bounds) for model in spec.models]
    predict = Predictor(models, images, best_device())
    attacked = torch.empty(len(spec.perturbations), len(models), len(images), dtype=torch.int32)
    for position, stored in enumerate(track(spec.perturbations, doing="perturbations")):
        attacked[position] = predict(perturb(images, load_perturbation(stored), spec.bounds))
    arrays = {"label": data.labels.int(), "clean": predict(images).int(), "attacked": attacked}
    save_arrays(job.output, arrays, settings=spec.model_dump(mode="json"))
