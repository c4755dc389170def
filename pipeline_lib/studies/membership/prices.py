"""How long the study's jobs take, from this machine's speed at products and at small steps."""

import math
from itertools import pairwise

from pipeline_lib.audit.catalogue import REFERENCE_QUERY_SHARE
from pipeline_lib.audit.settings import Discriminator
from pipeline_lib.engine.pricing import Pricing, product_seconds, step_seconds
from pipeline_lib.models.settings import Descent
from pipeline_lib.studies.membership import specs
from pipeline_lib.studies.membership.repeat import grids
from pipeline_lib.studies.membership.splits import ROLES
from pipeline_lib.studies.membership.variants import Variant

# Location30's. Other data are priced alike, since the hidden layers hold most of the weights.
FEATURES, CLASSES = 446, 30
HALVES = {name: end - start for name, (start, end) in ROLES.items()}
HALVES |= {"audited": 2 * HALVES["members"], "shadowed": 2 * HALVES["shadow_members"]}
# Rough values: the passes of g that a record's search takes, the small steps that an
# audit of 1,000 members takes for each defence, and the share of the work that live units leave.
SEARCH_PASSES, AUDIT_STEPS, LIVE_SHARE = 600, 2500, 0.3


def _weights(widths: list[int]) -> int:
    return sum(a * b for a, b in pairwise(widths))


def _descent(settings: Descent, widths: list[int], records: float) -> float:
    steps = settings.epochs * math.ceil(records / settings.batch_size)
    products = 3 * _weights(widths) * records * settings.epochs
    return steps * len(widths) / 3 * step_seconds() + products * product_seconds()


def _discriminator(settings: Discriminator, records: int) -> float:
    return _descent(settings, [CLASSES, *settings.hidden, 1], records)


def _widths(spec: specs.TrainClassifier | specs.Extract, pricing: Pricing) -> list[int] | None:
    """A network of the user's has none, and so no price."""
    hidden = spec.network.options.get("hidden")
    if not pricing.is_built_in(spec) or not isinstance(hidden, list):
        return None
    return [FEATURES, *(width for width in hidden if isinstance(width, int)), CLASSES]


def classifier(spec: specs.TrainClassifier | specs.Extract, pricing: Pricing) -> float | None:
    if not (widths := _widths(spec, pricing)):
        return None
    records = spec.records.members * HALVES[spec.rows] / 2
    records /= 2 if spec.identity.role == "reference" else 1
    return _descent(spec.descent, widths, records)


def query_labels(spec: specs.QueryLabels, pricing: Pricing) -> float | None:
    made_by = pricing.specs[spec.model]
    assert isinstance(made_by, specs.TrainClassifier)
    if not (widths := _widths(made_by, pricing)):
        return None
    queries = spec.queries * (REFERENCE_QUERY_SHARE if spec.is_reference else 1)
    # Its products are larger than those of training, and run about twice as fast.
    return 2 * spec.records.members * queries * _weights(widths) * product_seconds() / 2


def defend(spec: specs.Defend, pricing: Pricing) -> float:
    records = spec.records.members * sum(HALVES[rows] for rows in spec.rows) / 2
    search = 2 * _weights([CLASSES, *spec.classifier.hidden]) * records * product_seconds()
    training = _discriminator(spec.classifier, 2 * spec.records.members)
    return training + SEARCH_PASSES * (search + 2 * step_seconds())


def release(spec: specs.Release, pricing: Pricing) -> float:
    return _discriminator(spec.own_attack, spec.records.members)


def _grid(spec: specs.FitAttacks, variant: Variant, runs: int) -> float:
    records = spec.records.members * (4 if variant.augment else 1)
    draws = spec.fit.training_samples if variant.z == "expected" else 1
    networks = [spec.fit.hidden] if variant.p == "network" else []
    networks += [spec.network_f.hidden] if spec.network_f else []
    weights = LIVE_SHARE * sum(_weights([CLASSES, *hidden, CLASSES]) for hidden in networks)
    products = 4 * (weights + 4 * CLASSES * draws) * records * runs
    steps = (1 + math.ceil(records / spec.fit.batch_size)) * (1.5 + runs * len(networks))
    return spec.fit.epochs * (steps * step_seconds() + products * product_seconds())


def fit_attacks(spec: specs.FitAttacks, pricing: Pricing) -> float:
    shadow = _discriminator(spec.network_f, spec.records.members) if spec.network_f else 0
    return shadow + sum(
        _grid(spec, variant, runs=len(budgets) * len(scales))
        for variant, budgets, scales in grids(spec.runs)
    )


def audit(spec: specs.AuditDefences, pricing: Pricing) -> float:
    return len(spec.defences) * AUDIT_STEPS * (spec.records.members / 1000) ** 0.5 * step_seconds()
