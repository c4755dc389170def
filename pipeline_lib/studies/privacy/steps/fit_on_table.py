"""Step: fit the target or a reference on a table, and store its answers.

The model itself is not stored, since an estimator could only be pickled.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from pipeline_lib.audit.answers import Questions, Responder
from pipeline_lib.audit.estimator_responder import EstimatorResponder
from pipeline_lib.audit.network_responder import NetworkResponder
from pipeline_lib.audit.robustness import affordable_queries
from pipeline_lib.data.mixed_tables import MixedTable
from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError, blaming
from pipeline_lib.hardware.devices import CPU, compute_type
from pipeline_lib.models import estimators
from pipeline_lib.models.building import as_network, build
from pipeline_lib.models.checks import check_model
from pipeline_lib.models.specs import Blueprint
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.privacy.specs import FitOnTable
from pipeline_lib.studies.privacy.steps.loading import StoredPopulation, save_answers
from pipeline_lib.studies.privacy.steps.networks import train_network

# How many labels the target is asked for in all, unless the config says how many for each record.
USUAL_LABELS = 2**21


@dataclass(frozen=True)
class Encoding:
    """A model behind the function that turns the table's numbers into what it reads."""

    model: Responder
    encode: Callable[[np.ndarray], Any]

    def scores(self, records: np.ndarray) -> np.ndarray:
        return self.model.scores(self.encode(records))

    def labels(self, records: np.ndarray) -> np.ndarray:
        return self.model.labels(self.encode(records))


def _fit_estimator(
    estimator: Any, table: MixedTable, population: StoredPopulation, spec: FitOnTable
) -> Encoding:
    procedure = spec.procedure
    if procedure.weight_decay or procedure.patience or procedure.dp_sgd:
        raise PerturblabError(
            f"Cannot train {spec.name}: that defence needs a torch module. To regularise an "
            "estimator, give its builder an option, and list a defence `{options: {NAME: VALUE}}`."
        )
    encode = table.frame if estimators.has_pipeline(estimator) else table.one_hot
    rows = population.audited[population.trained(spec.reference)]
    with blaming(advice=f"Cannot fit {spec.name}."):
        estimators.require_classifier(estimator)
        estimator = estimators.unfitted_copy(estimator, population.seed_of(spec.reference))
        estimator.fit(encode(table.values[rows]), population.labels[rows])
    return Encoding(EstimatorResponder(estimator, range(len(population.classes))), encode)


def _fit_network(
    network: nn.Module, table: MixedTable, population: StoredPopulation, spec: FitOnTable, job: Job
) -> Encoding:
    inputs = torch.from_numpy(table.scaled(table.values))
    check_model(network.eval(), inputs, classes=len(population.classes), name=spec.name)
    train_network(network, inputs, population, spec=spec, job=job, device=CPU)
    label_type = compute_type(CPU, spec.procedure.precision)
    return Encoding(
        NetworkResponder(network, inputs.numpy(), CPU, label_type=label_type), table.scaled
    )


def run(spec: FitOnTable, job: Job) -> None:
    population = StoredPopulation(spec.population)
    values = load_arrays(population.path, ["values"])["values"]
    table = MixedTable(values, json.loads(population.attributes["columns"]))
    torch.manual_seed(population.seed_of(spec.reference))
    blueprint = Blueprint(
        network=spec.procedure.network,
        input_shape=(table.scaled_width,),
        classes=len(population.classes),
        for_dp_sgd=bool(spec.procedure.dp_sgd),
    )
    if estimators.is_estimator(built := build(blueprint)):
        model = _fit_estimator(built, table, population, spec)
    else:
        model = _fit_network(as_network(built, blueprint), table, population, spec, job)

    audited = population.audited
    queries = spec.queries or affordable_queries(len(audited), USUAL_LABELS)
    questions = Questions(values[audited], population.labels[audited], queries, population.seed)
    with blaming(advice=f"Cannot query {spec.name}."):
        trained, is_reference = population.trained(spec.reference), spec.reference is not None
        answers = questions.put_to(model, trained, is_reference=is_reference)
        spare_scores = model.scores(values[population.spare])
    save_answers(job.output, answers, spare_scores=spare_scores, queries=queries)
