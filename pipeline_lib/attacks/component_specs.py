"""What the steps that split perturbations and export them are told."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from pipeline_lib.attacks.settings import Norm
from pipeline_lib.attacks.specs import Bounds, Perturbation
from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step

STEPS = "pipeline_lib.attacks.steps"
# A perturbation, the direction that is taken out of it, its part in that direction, and what is
# left. In Equation 1 the others are dx, nr and noise, and in Equation 2 nr, data and arch.
Part = Literal["whole", "along", "projection", "residual"]


class Plain(Record):
    kind: Literal["plain"] = "plain"
    part: Part


class PartialResidual(Record):
    """The whole, less `alpha` times its projection."""

    kind: Literal["partial residual"] = "partial residual"
    alpha: float


class Saturated(Record):
    kind: Literal["saturated"] = "saturated"
    part: Part


class Recombined(Record):
    kind: Literal["recombined"] = "recombined"
    ratio: float


class Clipped(Record):
    kind: Literal["clipped"] = "clipped"
    part: Part


class Rescaled(Record):
    kind: Literal["rescaled"] = "rescaled"
    part: Part
    to_length_of: Part


class RoundedToBytes(Record):
    kind: Literal["rounded"] = "rounded"
    part: Part


class RandomSigns(Record):
    kind: Literal["random signs"] = "random signs"
    seed: int


class Cosine(Record):
    """Between the whole and the direction: one number for each image."""

    kind: Literal["cosine"] = "cosine"


Component = Annotated[
    Plain
    | Cosine
    | PartialResidual
    | Saturated
    | Recombined
    | Clipped
    | Rescaled
    | RoundedToBytes
    | RandomSigns,
    Field(discriminator="kind"),
]


class Decompose(Spec):
    step = Step("decompose", f"{STEPS}.decompose")

    images: Artifact
    bounds: Bounds
    epsilon: float
    norm: Norm
    whole: Perturbation
    along: list[Perturbation]
    """The direction is their mean."""
    components: dict[str, Component]


class Export(Spec):
    step = Step("export", f"{STEPS}.export")

    images: Artifact
    bounds: Bounds
    epsilon: float
    norm: Norm
    perturbations: dict[str, Perturbation]
    made_by: dict[str, JsonValue]
    """The settings that the file records."""
