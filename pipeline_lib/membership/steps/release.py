"""Step: the audited records' outputs at each budget, and MemGuard's own attack on them."""

import numpy as np
import torch

from pipeline_lib.cache.job import Job
from pipeline_lib.config.membership import Discriminator
from pipeline_lib.membership.learning import fit_discriminator, ranked
from pipeline_lib.membership.steps.guarded import load_guarded
from pipeline_lib.membership.steps.loading import Records, load_probabilities
from pipeline_lib.storage import save_arrays


def run(job: Job) -> None:
    settings, records = job.settings, Records(job)
    attack = fit_discriminator(
        torch.from_numpy(load_probabilities(job.inputs["shadow"], records.shadowed)),
        torch.from_numpy(records.shadow_member),
        Discriminator(**settings["own_attack"]),
        settings["seed"],
        "attack classifier",
    )
    guarded, budgets = load_guarded(job.inputs["guarded"], records.audited), settings["budgets"]
    defended = np.stack([guarded.release(budget) for budget in budgets])
    arrays = {
        "row": records.audited,
        "member": records.member,
        "label": records.labels[records.audited],
        "budget": budgets,
        "plain": guarded.plain,
        "defended": defended,
        "noise_found": guarded.found,
        "expected_distortion": [guarded.chance(budget) * guarded.distortion for budget in budgets],
        "own_attack": attack(ranked(torch.from_numpy(defended)))[..., 0] > 0,
    }
    splits = {f"split_{name}": rows for name, rows in records.splits.items()}
    save_arrays(job.output, arrays | splits, settings=settings)
