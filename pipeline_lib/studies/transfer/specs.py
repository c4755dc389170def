"""What the study's tables measure, and what its last step is told."""

from typing import Literal

from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step
from pipeline_lib.reporting.declared import DeclaredTable, Heading

Kind = Literal["success rate", "error rate", "target rate"]
MEAN = "mean"


class Scored(Record):
    """One victim's evaluations."""

    victim: int
    clean: Artifact
    attacked: Artifact


class Rate(Record):
    """Of one victim, or the mean over those that are no surrogate."""

    kind: Kind
    targeted: bool
    scored: list[Scored]
    attack: Artifact | None = None
    """Its costs go beside the rate."""
    cosines: Artifact | None = None
    """So does the mean of these."""


class Cost(Record):
    """For each image."""

    name: Literal["gradients", "seconds"]
    attack: Artifact


Measure = Rate | Cost


class TransferTable(DeclaredTable[Measure]):
    percent: bool = True


class Render(Spec):
    step = Step("render_transfer", "pipeline_lib.studies.transfer.steps.render", "")

    heading: Heading
    data: str
    setting: str
    images: Artifact
    seed: int
    surrogates: int
    victims: list[str]
    comparison: Artifact
    """Of the surrogates, and then the victims."""
    checks: list[Artifact]
    tables: dict[str, TransferTable]
    tables_only: bool
