"""Step: one perturbation of the images, against one model or an ensemble."""

from collections.abc import Iterator

from torch import Tensor

from pipeline_lib.attacks.assembling import assemble
from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.specs import DELTA, GRADIENTS, SECONDS, UNMOVED, Attack
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.files import read_json
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.progress import log
from pipeline_lib.storage import save_blocks


def _blocks(spec: Attack, job: Job) -> Iterator[dict[str, Tensor]]:
    data, budget = StoredImages(spec.images), spec.budget
    models = (load_model(model.path, budget.bounds) for model in spec.models)
    attacker = Attacker(
        models, data.probe(budget.bounds), device=job.device(), precision=spec.precision
    )
    options = read_json(spec.tuned_options.path)["options"] if spec.tuned_options else spec.options
    method = assemble(spec.method.reference, options)
    targets, unmoved = data.targets(budget.seed) if spec.targeted else None, 0
    for rows in data.blocks():
        batch = Batch(
            images=data.within(budget.bounds, rows),
            labels=data.labels[rows],
            targets=None if targets is None else targets[rows],
            start=load_perturbation(spec.start, rows) if spec.start else None,
            position=rows.start,
        )
        outcome = attacker(method, batch, budget)
        arrays = {DELTA: outcome.delta, GRADIENTS: outcome.gradients}
        arrays[UNMOVED] = outcome.unmoved & (budget.epsilon > 0)
        unmoved += int(arrays[UNMOVED].sum())
        yield arrays | ({SECONDS: outcome.seconds} if spec.timed else {})
    if unmoved:
        log.warning("%d of %d images got no perturbation.", unmoved, len(data.labels))


def run(spec: Attack, job: Job) -> None:
    save_blocks(job.output, _blocks(spec, job), settings=spec.model_dump(mode="json"))
