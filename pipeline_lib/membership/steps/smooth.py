"""Step: one repeat of a family of the slides' attacks."""

from functools import cache

import torch
from torch import Tensor

from pipeline_lib.cache.job import Job
from pipeline_lib.config.membership import Discriminator, Smoothing
from pipeline_lib.files import write_json
from pipeline_lib.membership.recipe import Recipe
from pipeline_lib.membership.runs import Repeat
from pipeline_lib.membership.splits import training_half
from pipeline_lib.membership.steps.guarded import load_guarded
from pipeline_lib.membership.steps.loading import Records, load_probabilities
from pipeline_lib.seeds import derive


def run(job: Job) -> None:
    settings, records = job.settings, Records(job)
    seed, rows = derive(*settings["seed"]), records.audited
    torch.set_flush_denormal(True)  # Adam's moments of dead units decay into slow denormals.

    @cache
    def outputs(budget: float) -> Tensor:
        if "guarded" in job.inputs:
            return torch.from_numpy(load_guarded(job.inputs["guarded"], rows).release(budget))
        return torch.from_numpy(load_probabilities(job.inputs[f"surrogate {budget!r}"], rows))

    repeat = Repeat(
        outputs,
        torch.from_numpy(load_probabilities(job.inputs["shadow"], rows)),
        torch.from_numpy(records.member),
        torch.from_numpy(training_half(records.member, seed)),
        Smoothing(**settings["smoothing"]),
        Discriminator(**settings["network"] or {}),
        seed,
    )
    results = repeat.fit_all([(Recipe(**recipe), budget) for recipe, budget in settings["runs"]])
    rows_out = [
        {"recipe": recipe, "budget": budget} | result
        for (recipe, budget), result in zip(settings["runs"], results, strict=True)
    ]
    write_json(job.output, {"runs": rows_out})
