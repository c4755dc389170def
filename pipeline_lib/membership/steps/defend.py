"""Step: train MemGuard's g for one model, and find the noise for its outputs."""

import numpy as np
import torch

from pipeline_lib.cache.job import Job
from pipeline_lib.config.membership import Defence
from pipeline_lib.membership.learning import fit_discriminator
from pipeline_lib.membership.memguard import guard
from pipeline_lib.membership.steps.loading import Records
from pipeline_lib.seeds import derive
from pipeline_lib.storage import load_arrays, save_arrays


def run(job: Job) -> None:
    settings, records = job.settings, Records(job)
    model, seed = load_arrays(job.inputs["model"]), derive(*settings["seed"])
    known = np.concatenate([model["trained_on"], records.splits["defence_others"]])
    member = torch.arange(len(known)) < len(model["trained_on"])
    outputs = torch.from_numpy(model["probabilities"][known])
    defence = Defence(**settings["defence"])
    g = fit_discriminator(outputs, member, defence, seed, "defence classifier")
    rows = np.concatenate([records.rows(name) for name in settings["rows"]])
    guarded = guard(g, torch.from_numpy(model["logits"][rows]), seed)
    save_arrays(job.output, vars(guarded) | {"row": rows}, settings=settings)
