"""What the study's own steps are told, and what its tables' cells measure."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from pipeline_lib.attacks.settings import Norm
from pipeline_lib.attacks.specs import Bounds, Perturbation
from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step
from pipeline_lib.reporting.declared import DeclaredTable, Heading

STEPS = "pipeline_lib.studies.decomposition.steps"
# A perturbation, the direction that is taken out of it, and what is left. In Equation 1 they are
# dx, nr and noise, and in Equation 2 nr, data and arch.
Part = Literal["whole", "along", "residual"]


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


Component = Annotated[
    Plain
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


class Geometry(Spec):
    step = Step("geometry", f"{STEPS}.geometry", uses_gpu=True)

    images: Artifact
    bounds: Bounds
    models: list[Artifact]
    roles: list[str]
    """Of each model."""
    dx: Perturbation
    nr: Perturbation


class Export(Spec):
    step = Step("export", f"{STEPS}.export")

    images: Artifact
    bounds: Bounds
    epsilon: float
    norm: Norm
    perturbations: dict[str, Perturbation]
    made_by: dict[str, JsonValue]
    """The settings that the file records."""


class Rows(Record):
    """A group of an evaluation's models. Groups of one name share their bootstrap draws."""

    name: str
    positions: list[int]


class Rate(Record):
    """Averaged over the models of each group, and then over the groups."""

    kind: Literal["accuracy", "fooling ratio", "success rate"]
    clean: Artifact
    attacked: Artifact | None = None
    """Both are evaluations, of the same models."""
    groups: list[Rows]
    perturbation: int | None = None
    """Its position in `attacked`."""


class Difference(Record):
    first: Rate
    less: Rate


class OverOriginals(Record):
    turns: list[Rate]


class Coefficient(Record):
    geometry: Artifact
    name: Literal["a", "b"]


Measure = Rate | Difference | OverOriginals | Coefficient


class DecompositionTable(DeclaredTable[Measure]):
    percent: bool = True
    tuned_options: dict[str, Artifact] = {}
    """By attack. The caption lists them."""


class Render(Spec):
    step = Step("render_decomposition", f"{STEPS}.render", "")

    heading: Heading
    data: str
    images: Artifact
    models_and_epsilon: str
    tables: dict[str, DecompositionTable]
    tables_only: bool
    first_networks: list[str]
    """The names of the architectures of Tables 1 and 2."""
    geometry: Artifact | None
