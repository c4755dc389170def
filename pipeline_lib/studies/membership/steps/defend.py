"""Step: train MemGuard's g for one model, and find the noise for its outputs."""

import numpy as np
import torch

from pipeline_lib.audit.discriminator import fit_discriminator
from pipeline_lib.audit.memguard import guard
from pipeline_lib.engine.job import Job
from pipeline_lib.seeds import derive
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.membership.specs import Defend
from pipeline_lib.studies.membership.steps.loading import StoredRecords, training_rows


def run(spec: Defend, job: Job) -> None:
    records, who = StoredRecords(spec.records), spec.identity
    logits, members = records.logits(spec.model), training_rows(spec.model)
    known = np.concatenate([members, records.splits["defence_others"]])
    seed = derive(who.seed, who.role, who.number)
    g = fit_discriminator(
        logits.softmax(1)[known],
        torch.arange(len(known)) < len(members),
        settings=spec.classifier,
        seed=seed,
        name="defence classifier",
    )
    rows = np.concatenate([records.rows(name) for name in spec.rows])
    arrays = vars(guard(g, logits[rows], seed)) | {"row": rows}
    save_arrays(job.output, arrays, settings=spec.model_dump(mode="json"))
