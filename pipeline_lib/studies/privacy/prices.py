"""How long the study's jobs take, where that can be told without running the user's code."""

from pipeline_lib.audit.catalogue import FEWEST_QUERIES, REFERENCE_QUERY_SHARE
from pipeline_lib.audit.neighbours import views
from pipeline_lib.engine.pricing import Pricing, step_seconds
from pipeline_lib.models.prices import Subject, predicting, sample_shape, training_seconds
from pipeline_lib.studies.privacy import specs

# Rough values: the small steps that MemGuard and an audit take on a few thousand records, and how
# many times as long as a plain step of training one of DP-SGD takes.
GUARD_STEPS, AUDIT_STEPS, DP_SGD_COST = 40_000, 15_000, 4


def unknown(spec: specs.FitOnTable, pricing: Pricing) -> None:
    """The table has not been read, and the model may be any estimator."""


def _members(population: specs.Population, pricing: Pricing) -> int:
    return population.members or 2 * sample_shape(population.file, pricing)[0] // 5


def train_on_images(spec: specs.TrainOnImages, pricing: Pricing) -> float | None:
    procedure = spec.procedure
    if not (subject := Subject.of(procedure.network, spec.population.file, pricing)):
        return None
    epochs = (
        DP_SGD_COST * procedure.dp_sgd.epochs if procedure.dp_sgd else procedure.training.epochs
    )
    each = training_seconds(subject, procedure.precision, procedure.training.batch_size)
    return each * epochs * _members(spec.population, pricing)


def query_images(spec: specs.QueryImages, pricing: Pricing) -> float | None:
    made_by = pricing.specs[spec.model]
    assert isinstance(made_by, specs.TrainOnImages)
    if not (subject := Subject.of(made_by.procedure.network, spec.population.file, pricing)):
        return None
    share = 1 if spec.reference is None else REFERENCE_QUERY_SHARE
    queries = len(views(shift=spec.shift, flip=spec.flip)) + share * (
        spec.queries or FEWEST_QUERIES
    )
    loading, each = predicting(subject)
    return loading + each * queries * 2 * _members(spec.population, pricing)


def guard_answers(spec: specs.GuardAnswers, pricing: Pricing) -> float:
    return GUARD_STEPS * step_seconds()


def audit_answers(spec: specs.AuditAnswers, pricing: Pricing) -> float:
    return AUDIT_STEPS * step_seconds()
