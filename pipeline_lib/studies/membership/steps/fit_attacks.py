"""Step: one repeat of a family of the slides' attacks."""

import torch

from pipeline_lib.audit.halves import training_half
from pipeline_lib.audit.settings import Discriminator
from pipeline_lib.engine.job import Job
from pipeline_lib.files import write_json
from pipeline_lib.seeds import derive
from pipeline_lib.studies.membership.repeat import Repeat
from pipeline_lib.studies.membership.specs import FitAttacks
from pipeline_lib.studies.membership.steps.loading import StoredRecords, load_noise


def run(spec: FitAttacks, job: Job) -> None:
    records, seed = StoredRecords(spec.records), derive(spec.seed, spec.repeat)
    if spec.noise:
        guarded = load_noise(spec.noise, records.audited)
        outputs = {run.budget: torch.from_numpy(guarded.release(run.budget)) for run in spec.runs}
    else:
        outputs = {b: records.probabilities(model, records.audited) for b, model in spec.surrogates}
    repeat = Repeat(
        outputs=outputs.__getitem__,
        shadow=records.probabilities(spec.shadow, records.audited),
        member=torch.from_numpy(records.member),
        training=torch.from_numpy(training_half(records.member, seed)),
        settings=spec.fit,
        network=spec.network_f or Discriminator(),
        seed=seed,
    )
    torch.set_flush_denormal(True)  # Adam's moments of dead units decay into slow denormals.
    write_json(job.output, {"runs": repeat.fit_all(spec.runs)})
