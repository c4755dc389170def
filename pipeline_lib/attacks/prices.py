"""How long attacks and evaluations take, from a brief timing of each network."""

from functools import cache, partial

from pipeline_lib.attacks.attacker import Attacker
from pipeline_lib.attacks.methods import ifgsm
from pipeline_lib.attacks.specs import Attack, Budget, Evaluate, Tune
from pipeline_lib.engine.pricing import Pricing
from pipeline_lib.models.prices import LARGEST_BATCH, Subject, over_models, predicting
from pipeline_lib.models.timing import Trial, seconds_per_image
from pipeline_lib.settings import Precision

ONE_GRADIENT = Budget(epsilon=0.01, iterations=1, bounds=(0, 1))


def gradient_trial(attacker: Attacker) -> Trial:
    return lambda images, labels: partial(attacker, ifgsm, images, labels, budget=ONE_GRADIENT)


@cache
def _gradient(subject: Subject, precision: Precision) -> float:
    attacker = Attacker(
        [subject.build()], subject.probe, device=subject.device, precision=precision
    )
    batch = min(attacker.chunks.size, LARGEST_BATCH)
    return seconds_per_image(gradient_trial(attacker), subject.shape, batch)


def attack(spec: Attack, pricing: Pricing) -> float | None:
    """Any method is priced at one gradient for each model and iteration."""

    def each(subject: Subject) -> float:
        return spec.budget.iterations * _gradient(subject, spec.precision)

    return over_models(spec.models, spec.images, pricing, each=each)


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
