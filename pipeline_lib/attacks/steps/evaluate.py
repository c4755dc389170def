"""Step: what each model predicts under each perturbation. Scores are left to the tables."""

import torch
from torch import Tensor

from pipeline_lib.attacks.components import perturb
from pipeline_lib.attacks.rounding import rounded
from pipeline_lib.attacks.specs import UNMOVED, Evaluate
from pipeline_lib.attacks.steps.loading import count_unmoved, load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.progress import track
from pipeline_lib.storage import save_arrays


def _seen(images: Tensor, delta: Tensor, spec: Evaluate) -> Tensor:
    if ball := spec.rounded_within:
        return rounded(images, delta, bounds=spec.bounds, epsilon=ball.epsilon, norm=ball.norm)
    return perturb(images, delta, spec.bounds)


def run(spec: Evaluate, job: Job) -> None:
    data, bounds = StoredImages(spec.images), spec.bounds
    models = (load_model(model.path, bounds) for model in spec.models)
    predict = Predictor(models, data.probe(bounds), job.device())
    shape = (len(spec.perturbations), len(spec.models), len(data.labels))
    predicted = torch.empty(shape, dtype=torch.int32)
    for rows in data.blocks():
        images = data.within(bounds, rows)
        for position, stored in enumerate(track(spec.perturbations, doing="perturbations")):
            seen = _seen(images, load_perturbation(stored, rows), spec) if stored else images
            predicted[position, :, rows] = predict(seen)
    unmoved = [count_unmoved(stored) if stored else 0 for stored in spec.perturbations]
    arrays = {"label": data.labels.int(), "predicted": predicted, UNMOVED: unmoved}
    save_arrays(job.output, arrays, settings=spec.model_dump(mode="json"))
