"""What the study's own steps are told, and what its tables' cells measure."""

from typing import Literal

from pipeline_lib.attacks.specs import Bounds, Perturbation
from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step
from pipeline_lib.reporting.declared import DeclaredTable, Heading

STEPS = "pipeline_lib.studies.decomposition.steps"


class Geometry(Spec):
    step = Step("geometry", f"{STEPS}.geometry", uses_gpu=True)

    images: Artifact
    bounds: Bounds
    models: list[Artifact]
    roles: list[str]
    """Of each model."""
    dx: Perturbation
    nr: Perturbation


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
    models: str
    attack: str
    """A sentence on each."""
    tables: dict[str, DecompositionTable]
    comparison: Artifact | None
    """The check that no checkpoint repeats another model."""
    tables_only: bool
    first_networks: list[str]
    """The names of the architectures of Tables 1 and 2."""
    geometry: Artifact | None
