"""Step: one perturbation for all images, fitted on others."""

from collections.abc import Sequence

import torch

from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.specs import DELTA, FitUniversal
from pipeline_lib.attacks.universal import fit_universal
from pipeline_lib.engine.job import Job
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.storage import save_blocks


def run(spec: FitUniversal, job: Job) -> None:
    data, bounds = StoredImages(spec.fitting_images), spec.budget.bounds
    models = (load_model(model.path, bounds) for model in spec.models)
    attacker = Attacker(models, data.probe(bounds), device=job.device(), precision=spec.precision)

    def read(rows: Sequence[int]) -> Batch:
        images = torch.cat([data.within(bounds, slice(row, row + 1)) for row in rows])
        return Batch(images, data.labels[list(rows)])

    delta = fit_universal(attacker, read, len(data.labels), spec.budget)
    copies = (
        {DELTA: delta.expand(rows.stop - rows.start, *delta.shape)}
        for rows in StoredImages(spec.images).blocks()
    )
    save_blocks(job.output, copies, settings=spec.model_dump(mode="json"))
