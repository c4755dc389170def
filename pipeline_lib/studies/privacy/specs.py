"""What the study's steps are told."""

from pipeline_lib.audit.settings import OutputDefence
from pipeline_lib.data.specs import Source
from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step, Unhashed
from pipeline_lib.models.settings import DpSgd, Training
from pipeline_lib.models.specs import Network
from pipeline_lib.reporting.declared import Heading
from pipeline_lib.settings import Precision

STEPS = "pipeline_lib.studies.privacy.steps"
PRICES = "pipeline_lib.studies.privacy.prices"


class TableFile(Record):
    source: Source
    label_column: str
    ignore_columns: list[str]
    text_columns: list[str]
    group_column: str


class ReadTable(Spec):
    step = Step("read_table", f"{STEPS}.read_table", is_data=True)

    file: TableFile

    @property
    def libraries(self) -> list[str]:
        return self.file.source.libraries


class ReadSubgroups(Spec):
    step = Step("read_subgroups", f"{STEPS}.read_subgroups", is_data=True)

    file: TableFile
    columns: list[str]


class Population(Record):
    """A table or a sample of images, and the shuffle that gives each record its role."""

    file: Artifact
    members: int | None
    seed: int


class Procedure(Record):
    """How the target is made, and so each of its references."""

    network: Network
    training: Training
    precision: Precision
    weight_decay: float | None
    patience: int | None
    dp_sgd: DpSgd | None


class OneModel(Spec):
    population: Population
    procedure: Procedure
    reference: int | None
    """Its number, or None for the target."""
    name: Unhashed[str]

    @property
    def libraries(self) -> list[str]:
        return ["torch._dynamo", *(["opacus"] if self.procedure.dp_sgd else [])]


class FitOnTable(OneModel):
    step = Step("fit_on_table", f"{STEPS}.fit_on_table", price=f"{PRICES}:unknown")

    queries: int | None


class TrainOnImages(OneModel):
    step = Step(
        "train_on_images",
        f"{STEPS}.train_on_images",
        ".safetensors",
        uses_gpu=True,
        price=f"{PRICES}:train_on_images",
    )

    compile: Unhashed[bool]


class QueryImages(Spec):
    step = Step(
        "query_images", f"{STEPS}.query_images", uses_gpu=True, price=f"{PRICES}:query_images"
    )

    population: Population
    model: Artifact
    reference: int | None
    shift: int
    flip: bool
    queries: int | None
    precision: Precision


class GuardAnswers(Spec):
    step = Step("guard_answers", f"{STEPS}.guard_answers", price=f"{PRICES}:guard_answers")

    answers: Artifact
    budget: float
    seed: int


class AuditAnswers(Spec):
    step = Step("audit_answers", f"{STEPS}.audit_answers", "", price=f"{PRICES}:audit_answers")

    population: Population
    subgroups: Artifact | None
    target: Artifact
    references: list[Artifact]
    defence: OutputDefence | None
    delta: float
    title: str
    templates: str


class Compared(Record):
    name: str
    folder: str
    audit: Artifact
    claimed_epsilon: float | None


class Render(Spec):
    step = Step("render_privacy", f"{STEPS}.render", "")

    heading: Heading
    data: str
    model: str
    references: int
    defences: list[Compared]
    only: str | None
