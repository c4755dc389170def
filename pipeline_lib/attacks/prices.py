"""How long attacks and evaluations take, from a brief timing of each network."""

import json
from functools import cache, partial

from torch import nn

from pipeline_lib.attacks.assembling import assemble
from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.methods import ifgsm
from pipeline_lib.attacks.specs import Attack, Budget, Evaluate, FitUniversal, Tune
from pipeline_lib.engine.pricing import Pricing
from pipeline_lib.hardware.devices import CPU
from pipeline_lib.models.prices import LARGEST_BATCH, Subject, over_models, predicting
from pipeline_lib.models.timing import Trial, random_images, seconds_per_image
from pipeline_lib.settings import Precision

ONE_GRADIENT = Budget(epsilon=0.01, iterations=1, bounds=(0, 1))
TRIED_ITERATIONS = 5


def gradient_trial(attacker: Attacker) -> Trial:
    return lambda images, labels: partial(attacker, ifgsm, Batch(images, labels), ONE_GRADIENT)


@cache
def _gradient(subject: Subject, precision: Precision) -> float:
    attacker = Attacker(
        [subject.build()], subject.probe, device=subject.device, precision=precision
    )
    batch = min(attacker.chunks.size, LARGEST_BATCH)
    return seconds_per_image(gradient_trial(attacker), subject.shape, batch)


def _gradients_of_a_model(spec: Attack, pricing: Pricing) -> float:
    """Counted on a tiny stand-in. The user's own attack is taken to need one for each iteration."""
    if (
        spec.tuned_options
        or spec.library_version
        or not pricing.is_built_in([spec.method, spec.parts])
    ):
        return spec.budget.iterations
    return spec.budget.iterations * _counted(spec.method.reference, json.dumps(spec.options))


@cache
def _counted(reference: str, options: str) -> float:
    batch, stand_in = (
        Batch(*random_images(1, (1, 8, 8))),
        nn.Sequential(nn.Flatten(), nn.Linear(64, 2)),
    )
    attacker = Attacker([stand_in], batch.images, device=CPU, precision="float32")
    budget = ONE_GRADIENT.model_copy(update={"iterations": TRIED_ITERATIONS})
    outcome = attacker(assemble(reference, json.loads(options)), batch, budget)
    return float(outcome.gradients[0]) / TRIED_ITERATIONS


def attack(spec: Attack, pricing: Pricing) -> float | None:
    def each(subject: Subject) -> float:
        return _gradients_of_a_model(spec, pricing) * _gradient(subject, spec.precision)

    return over_models(spec.models, spec.images, pricing, each=each)


def fit_universal(spec: FitUniversal, pricing: Pricing) -> float | None:
    def each(subject: Subject) -> float:
        return spec.budget.iterations * _gradient(subject, spec.precision)

    return over_models(spec.models, spec.fitting_images, pricing, each=each)


def tune(spec: Tune, pricing: Pricing) -> float | None:
    trials = sum(len(values) for _, values in spec.grid)

    def each(subject: Subject) -> float:
        attacking = spec.budget.iterations * _gradient(subject, spec.precision)
        return trials * (attacking + predicting(subject)[1]) / 2  # A model does one or the other.

    return over_models(spec.models, spec.images, pricing, each=each)


def evaluate(spec: Evaluate, pricing: Pricing) -> float | None:
    def each(subject: Subject) -> float:
        return len(spec.perturbations) * predicting(subject)[1]

    return over_models(spec.models, spec.images, pricing, each=each)
