"""Step: choose an attack's options by how well it transfers between tuning models.

It is given neither the images nor the held-out models that the tables score.
"""

from functools import partial
from itertools import islice

from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.components import perturb
from pipeline_lib.attacks.specs import Tune
from pipeline_lib.engine.job import Job
from pipeline_lib.files import write_json
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.plugins import Plugin
from pipeline_lib.progress import track


def run(spec: Tune, job: Job) -> None:
    data, bounds, device = StoredImages(spec.images), spec.budget.bounds, job.device()
    models, probe = (load_model(model.path, bounds) for model in spec.models), data.probe(bounds)
    attacked = islice(models, (len(spec.models) + 1) // 2)
    attacker = Attacker(attacked, probe, device=device, precision=spec.precision)
    predict = Predictor(models, probe, device)  # The other half.
    method = Plugin.find(spec.method.reference).load()
    clean = data.predicted(predict, bounds, len(data.labels))
    tried: dict[tuple[tuple[str, float], ...], float] = {}

    right = clean == data.labels

    def fooled(options: dict[str, float], rows: slice) -> int:
        batch = Batch(data.within(bounds, rows), data.labels[rows], position=rows.start)
        delta = attacker(partial(method, **options), batch, spec.budget).delta
        wrong = predict(perturb(batch.images, delta, bounds)) != batch.labels
        return int((wrong & right[:, rows]).sum())

    def success_rate(options: dict[str, float]) -> float:
        if (trial := tuple(options.items())) not in tried:
            successes = sum(fooled(options, rows) for rows in data.blocks())
            tried[trial] = successes / max(int(right.sum()), 1)
        return tried[trial]

    # Two rounds of coordinate search, from each option's first value.
    best = {name: values[0] for name, values in spec.grid}
    for name, values in track(2 * spec.grid, doing="tuning"):
        best = max((best | {name: value} for value in values), key=success_rate)
    trials = [{"options": dict(trial), "success_rate": rate} for trial, rate in tried.items()]
    write_json(job.output, {"options": best, "trials": trials})
