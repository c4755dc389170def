"""Step: choose an attack's options by how well it transfers between tuning models.

It is given neither the images nor the held-out models that the tables score.
"""

from typing import Any

from pipeline_lib.cache.job import Job
from pipeline_lib.decomposition.components import perturb
from pipeline_lib.decomposition.engine import Attacker
from pipeline_lib.decomposition.steps.attack import configured
from pipeline_lib.decomposition.steps.loading import Data, load_models
from pipeline_lib.devices import best_device
from pipeline_lib.files import write_json
from pipeline_lib.models.frozen import Predictor
from pipeline_lib.progress import track


def run(job: Job) -> None:
    settings, device = job.settings, best_device()
    data = Data(job.inputs["images"], settings["bounds"])
    models, images = load_models(job, data), data.images()
    half = (len(models) + 1) // 2
    attacker = Attacker(models[:half], images, data.labels, device, settings["precision"])
    attack, predict = configured(job, attacker), Predictor(models[half:], images, device)
    clean = predict(images)
    trials: list[dict[str, Any]] = []

    def fooling_ratio(options: dict[str, Any]) -> float:
        if all(trial["options"] != options for trial in trials):
            fooled = predict(perturb(images, attack(options), data.bounds)) != clean
            trials.append({"options": options, "fooling_ratio": float(fooled.float().mean())})
        return next(trial["fooling_ratio"] for trial in trials if trial["options"] == options)

    # Two rounds of coordinate search, from each option's first value.
    grid = dict(settings["grid"])
    best = {name: values[0] for name, values in grid.items()}
    for name in track([*grid, *grid], "tuning"):
        best = max((best | {name: value} for value in grid[name]), key=fooling_ratio)
    write_json(job.output, {"options": best, "trials": trials})
