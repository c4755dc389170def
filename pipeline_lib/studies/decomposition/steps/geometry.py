"""Step: the angles and lengths of Equation 1, and a few images with their decision regions."""

import torch
from torch import Tensor

from pipeline_lib.attacks.components import coefficients, cosine, length, perturb, residual, unit
from pipeline_lib.attacks.specs import Bounds
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.hardware.memory import releasing
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.storage import blocks, save_blocks
from pipeline_lib.studies.decomposition.specs import Geometry

EXAMPLES, CANDIDATES = 4, 200
POINTS = 41


def _measures(spec: Geometry, rows: slice) -> dict[str, Tensor]:
    dx, nr = load_perturbation(spec.dx, rows), load_perturbation(spec.nr, rows)
    a, b = coefficients(dx, nr)
    return {
        "a": a,
        "b": b,
        "nr_length": length(nr).flatten(),
        "cosine": cosine(dx, nr),
        "noise_peak": residual(dx, nr).abs().amax((1, 2, 3)),
    }


def _plane(
    predict: Predictor, image: Tensor, directions: Tensor, *, axis: Tensor, bounds: Bounds
) -> Tensor:
    """(models, up, across): the classes around `image`, across the first direction."""
    across, up = (grid.reshape(-1, 1, 1, 1) for grid in torch.meshgrid(axis, axis, indexing="xy"))
    classes = [
        predict(perturb(image, across[rows] * directions[0] + up[rows] * directions[1], bounds))
        for rows in releasing(blocks(len(across), image.shape))
    ]
    return torch.cat(classes, 1).unflatten(1, (POINTS, POINTS))


def run(spec: Geometry, job: Job) -> None:
    data, bounds = StoredImages(spec.images), spec.bounds
    models = (load_model(model.path, bounds) for model in spec.models)
    predict = Predictor(models, data.probe(bounds), job.device())
    measures = [_measures(spec, rows) for rows in data.blocks()]

    # The first images that every model gets right: chosen before any attack is looked at.
    right = (data.predicted(predict, bounds, CANDIDATES) == data.labels[:CANDIDATES]).all(0)
    shown = right.int().argsort(descending=True, stable=True)[:EXAMPLES]
    chosen = [slice(row, row + 1) for row in shown.tolist()]
    images = torch.cat([data.within(bounds, rows) for rows in chosen])
    dx = torch.cat([load_perturbation(spec.dx, rows) for rows in chosen])
    nr = torch.cat([load_perturbation(spec.nr, rows) for rows in chosen])
    deltas = torch.stack([torch.zeros_like(dx), dx, nr, noise := residual(dx, nr)])

    dx_length = torch.cat([part["a"].hypot(part["b"]) for part in measures]).mean()
    axis = torch.linspace(-1, 2, POINTS) * float(dx_length)
    planes = [
        _plane(predict, image, directions, axis=axis, bounds=bounds)
        for image, directions in zip(images, torch.stack([unit(noise), unit(nr)], 1), strict=True)
    ]
    examples = {
        "shown": shown,
        "images": images,
        "labels": data.labels[shown],
        "deltas": deltas,  # Nothing, dx, nr and noise.
        "answers": torch.stack([predict(perturb(images, delta, bounds)) for delta in deltas]),
        "axis": axis,
        "planes": torch.stack(planes).int(),
    }
    about = {"classes": data.classes, "roles": spec.roles, "pixel_range": bounds}
    save_blocks(job.output, [*measures, examples], **about)
