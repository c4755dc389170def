"""Step: the audited records' outputs at each budget, and MemGuard's own attack on them."""

import numpy as np
import torch

from pipeline_lib.audit.discriminator import fit_discriminator, ranked
from pipeline_lib.engine.job import Job
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.membership.specs import Release
from pipeline_lib.studies.membership.steps.loading import StoredRecords, load_noise


def run(spec: Release, job: Job) -> None:
    records = StoredRecords(spec.records)
    attack = fit_discriminator(
        records.probabilities(spec.shadow, records.shadowed),
        torch.from_numpy(records.shadow_member),
        settings=spec.own_attack,
        seed=spec.seed,
        name="attack classifier",
    )
    guarded, budgets = load_noise(spec.noise, records.audited), spec.budgets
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
    settings = spec.model_dump(include={"own_attack", "budgets", "seed"})
    save_arrays(job.output, arrays | splits, settings=settings)
