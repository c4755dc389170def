"""Step: the angles and lengths of Equation 1, and decision regions in its noise-nr plane."""

import torch

from pipeline_lib.cache.job import Job
from pipeline_lib.decomposition import components as c
from pipeline_lib.decomposition.steps.loading import Data, load_deltas, load_models
from pipeline_lib.devices import best_device
from pipeline_lib.models.frozen import Predictor
from pipeline_lib.storage import save_arrays

PLANES = 4
POINTS = 41


def run(job: Job) -> None:
    data = Data(job.inputs["images"], job.settings["bounds"])
    images, stored = data.images(), load_deltas(job)
    dx, nr = stored["dx"], stored["nr"]
    noise = c.residual(dx, nr)
    a, b = c.coefficients(dx, nr)
    predict = Predictor(load_models(job, data), images, best_device())
    # The first images that every model gets right: chosen before any attack is looked at.
    right = (predict(images[:200]) == data.labels[:200]).all(0)
    shown = right.int().argsort(descending=True, stable=True)[:PLANES]
    axis = torch.linspace(-1, 2, POINTS) * float(c.length(dx).mean())
    across, up = (grid.reshape(-1, 1, 1, 1) for grid in torch.meshgrid(axis, axis, indexing="xy"))
    planes = [
        predict(
            c.perturb(images[i], across * c.unit(noise[[i]]) + up * c.unit(nr[[i]]), data.bounds)
        )
        for i in shown.tolist()
    ]
    arrays = {
        "a": a,
        "b": b,
        "nr_length": c.length(nr).flatten(),
        "cosine": c.cosine(dx, nr),
        "noise_peak": noise.abs().amax((1, 2, 3)),
        "shown": shown,
        "axis": axis,
        "planes": torch.stack(planes).unflatten(2, (POINTS, POINTS)).to(torch.int32),
    }
    save_arrays(job.output, arrays)
