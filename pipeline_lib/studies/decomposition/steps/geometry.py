"""Step: the angles and lengths of Equation 1, and a few images with their decision regions."""

import torch

from pipeline_lib.attacks.components import coefficients, cosine, length, perturb, residual, unit
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.hardware.devices import best_device
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.decomposition.specs import Geometry

EXAMPLES, CANDIDATES = 4, 200
POINTS = 41


def run(spec: Geometry, job: Job) -> None:
    data, bounds = StoredImages(spec.images), spec.bounds
    images, dx, nr = data.within(bounds), load_perturbation(spec.dx), load_perturbation(spec.nr)
    noise, (a, b) = residual(dx, nr), coefficients(dx, nr)
    models = [load_model(model.path, bounds) for model in spec.models]
    predict = Predictor(models, images, best_device())

    # The first images that every model gets right: chosen before any attack is looked at.
    right = (predict(images[:CANDIDATES]) == data.labels[:CANDIDATES]).all(0)
    shown = right.int().argsort(descending=True, stable=True)[:EXAMPLES]
    deltas = torch.stack([torch.zeros_like(dx[shown]), dx[shown], nr[shown], noise[shown]])
    answers = [predict(perturb(images[shown], delta, bounds)) for delta in deltas]

    axis = torch.linspace(-1, 2, POINTS) * float(length(dx).mean())
    across, up = (grid.reshape(-1, 1, 1, 1) for grid in torch.meshgrid(axis, axis, indexing="xy"))
    planes = [
        predict(perturb(images[i], across * unit(noise[[i]]) + up * unit(nr[[i]]), bounds))
        for i in shown.tolist()
    ]
    arrays = {
        "a": a,
        "b": b,
        "nr_length": length(nr).flatten(),
        "cosine": cosine(dx, nr),
        "noise_peak": noise.abs().amax((1, 2, 3)),
        "shown": shown,
        "images": images[shown],
        "labels": data.labels[shown],
        "deltas": deltas,  # Nothing, dx, nr and noise.
        "answers": torch.stack(answers),
        "axis": axis,
        "planes": torch.stack(planes).unflatten(2, (POINTS, POINTS)).int(),
    }
    save_arrays(job.output, arrays, classes=data.classes, roles=spec.roles, pixel_range=bounds)
