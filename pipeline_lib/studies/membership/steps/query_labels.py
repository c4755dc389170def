"""Step: each audited record's robustness under one model, from its labels alone."""

from pipeline_lib.audit.answers import Questions
from pipeline_lib.audit.network_responder import NetworkResponder
from pipeline_lib.engine.job import Job
from pipeline_lib.hardware.devices import CPU, compute_type
from pipeline_lib.models.store import load_model
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.membership.specs import QueryLabels
from pipeline_lib.studies.membership.steps.loading import StoredRecords


def run(spec: QueryLabels, job: Job) -> None:
    records = StoredRecords(spec.records)
    features, labels = records.features.numpy()[records.audited], records.labels[records.audited]
    label_type = compute_type(CPU, spec.precision)
    model = NetworkResponder(load_model(spec.model.path), features, CPU, label_type=label_type)
    questions = Questions(features, labels, spec.queries, spec.records.seed)
    found = questions.robustness_of(model, is_reference=spec.is_reference)
    save_arrays(job.output, {"robustness": found})
