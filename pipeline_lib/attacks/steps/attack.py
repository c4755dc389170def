"""Step: one perturbation of the images, against one model or an ensemble."""

from functools import partial

from torch import Tensor

from pipeline_lib.attacks.attacker import Attacker
from pipeline_lib.attacks.specs import DELTA, Attack
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.files import read_json
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.plugins import Plugin
from pipeline_lib.storage import save_blocks


def run(spec: Attack, job: Job) -> None:
    data, bounds = StoredImages(spec.images), spec.budget.bounds
    models = (load_model(model.path, bounds) for model in spec.models)
    attacker = Attacker(models, data.probe(bounds), device=job.device(), precision=spec.precision)
    options = read_json(spec.tuned_options.path)["options"] if spec.tuned_options else spec.options
    method = partial(Plugin.find(spec.method.reference).load(), **options)

    def attack(rows: slice) -> dict[str, Tensor]:
        delta = attacker(
            method,
            data.within(bounds, rows),
            data.labels[rows],
            budget=spec.budget,
            start=load_perturbation(spec.start, rows) if spec.start else None,
            position=rows.start,
        )
        return {DELTA: delta}

    save_blocks(job.output, map(attack, data.blocks()), settings=spec.model_dump(mode="json"))
