"""Step: one perturbation of the images, against one model or an ensemble."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from pipeline_lib.cache.job import Job, checked_code
from pipeline_lib.decomposition.engine import Attacker
from pipeline_lib.decomposition.steps.loading import Data, load_deltas, load_models
from pipeline_lib.devices import best_device
from pipeline_lib.files import read_json
from pipeline_lib.plugins import Plugin
from pipeline_lib.storage import save_arrays


def configured(job: Job, attacker: Attacker) -> Callable[[dict[str, Any]], Tensor]:
    """The job's attack as a function of the method's options."""
    method = Plugin.find(checked_code(job.context["method"], job.settings["method"])).load()
    start = load_deltas(job).get("start")
    budget = job.settings["budget"] | {"bounds": job.settings["bounds"], "start": start}
    return lambda options: attacker(partial(method, **options), **budget)


def run(job: Job) -> None:
    settings = job.settings
    data = Data(job.inputs["images"], settings["bounds"])
    models = load_models(job, data)
    attacker = Attacker(models, data.images(), data.labels, best_device(), settings["precision"])
    options = (read_json(job.inputs["tuned"]) if "tuned" in job.inputs else settings)["options"]
    save_arrays(job.output, {"delta": configured(job, attacker)(options)}, settings=settings)
