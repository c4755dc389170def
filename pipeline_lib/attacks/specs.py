"""What the steps that attack and score models are told."""

from pydantic import JsonValue

from pipeline_lib.attacks.settings import Average, Norm
from pipeline_lib.engine.artifact import Artifact, Code, Record, Spec, Step
from pipeline_lib.settings import Precision

PRICES = "pipeline_lib.attacks.prices"
Bounds = tuple[float, float]
# What an attack's file calls its one perturbation.
DELTA = "delta"
# Beside it, for each image: what it cost, and whether the attack found no direction to move in.
GRADIENTS, SECONDS, UNMOVED = "gradients", "seconds", "unmoved"


class Budget(Record):
    epsilon: float
    iterations: int
    bounds: Bounds
    norm: Norm = "linf"
    average: Average = "logits"
    seed: int = 0


class Perturbation(Record):
    """One array of a stored file, shaped like the images."""

    file: Artifact
    name: str = DELTA


class Ball(Record):
    epsilon: float
    norm: Norm


class Attack(Spec):
    step = Step(
        "attack", "pipeline_lib.attacks.steps.attack", uses_gpu=True, price=f"{PRICES}:attack"
    )

    images: Artifact
    models: list[Artifact]
    method: Code
    options: dict[str, JsonValue] = {}
    parts: list[Code] = []
    """The functions that the options name."""
    library_version: str = ""
    """Of the library that the attack comes from, if any."""
    targeted: bool = False
    timed: bool = False
    """Whether the file records the seconds spent, and so differs from run to run."""
    after: list[Artifact] = []
    """Checks that must have passed."""
    tuned_options: Artifact | None = None
    budget: Budget
    precision: Precision
    start: Perturbation | None = None


class FitUniversal(Spec):
    step = Step(
        "fit_universal",
        "pipeline_lib.attacks.steps.fit_universal",
        uses_gpu=True,
        price=f"{PRICES}:fit_universal",
    )

    fitting_images: Artifact
    images: Artifact
    """The file holds the perturbation once for each of these."""
    models: list[Artifact]
    after: list[Artifact]
    budget: Budget
    precision: Precision


class Tune(Spec):
    step = Step(
        "tune", "pipeline_lib.attacks.steps.tune", ".json", uses_gpu=True, price=f"{PRICES}:tune"
    )

    images: Artifact
    models: list[Artifact]
    method: Code
    grid: list[tuple[str, list[int | float]]]
    """The values of each option, in the order in which they are tried."""
    budget: Budget
    precision: Precision


class Evaluate(Spec):
    step = Step(
        "evaluate", "pipeline_lib.attacks.steps.evaluate", uses_gpu=True, price=f"{PRICES}:evaluate"
    )

    images: Artifact
    bounds: Bounds
    models: list[Artifact]
    perturbations: list[Perturbation | None]
    """None stands for the clean images."""
    rounded_within: Ball | None = None
    """The models see 8-bit images that lie in it."""
