"""What the study's steps are told, and what its tables' cells measure."""

from typing import Literal

from pipeline_lib.audit.settings import DefenceClassifier, Discriminator, NoisyFit, OutputDefence
from pipeline_lib.data.specs import Source
from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step
from pipeline_lib.models.settings import Descent
from pipeline_lib.models.specs import Network
from pipeline_lib.reporting.declared import DeclaredTable, Heading
from pipeline_lib.settings import Precision
from pipeline_lib.studies.membership.variants import Run

STEPS = "pipeline_lib.studies.membership.steps"
PRICES = "pipeline_lib.studies.membership.prices"
RowSet = Literal["members", "shadow_members", "public", "audited", "shadowed"]
Role = Literal["target", "own_shadow", "shadow", "reference", "surrogate"]


class Identity(Record):
    """Which model of the study this is. Its randomness derives from that."""

    seed: int
    role: Role
    number: int = 0


class ReadRecords(Spec):
    step = Step("read_records", f"{STEPS}.read_records", is_data=True)

    source: Source
    label_column: str
    ignore_columns: list[str]
    members: int

    @property
    def libraries(self) -> list[str]:
        return self.source.libraries


class Records(Record):
    """The records, and the shuffle that gives them their roles."""

    file: Artifact
    members: int
    seed: int


class TrainClassifier(Spec):
    step = Step(
        "train_classifier",
        f"{STEPS}.train_classifier",
        ".safetensors",
        price=f"{PRICES}:classifier",
    )

    records: Records
    rows: RowSet
    """A reference model learns from a half of them."""
    network: Network
    descent: Descent
    precision: Precision
    identity: Identity


class Defend(Spec):
    step = Step("defend", f"{STEPS}.defend", price=f"{PRICES}:defend")

    records: Records
    model: Artifact
    identity: Identity
    rows: list[RowSet]
    classifier: DefenceClassifier


class Extract(Spec):
    step = Step("extract", f"{STEPS}.extract", ".safetensors", price=f"{PRICES}:classifier")

    records: Records
    noise: Artifact
    budget: float
    rows: RowSet
    network: Network
    descent: Descent
    precision: Precision
    identity: Identity


class Release(Spec):
    step = Step("release", f"{STEPS}.release", price=f"{PRICES}:release")

    records: Records
    shadow: Artifact
    noise: Artifact
    own_attack: Discriminator
    budgets: list[float]
    seed: int


class FitAttacks(Spec):
    step = Step("fit_attacks", f"{STEPS}.fit_attacks", ".json", price=f"{PRICES}:fit_attacks")

    records: Records
    shadow: Artifact
    noise: Artifact | None
    """MemGuard's noise for the target, if the runs attack its outputs."""
    surrogates: list[tuple[float, Artifact]]
    """By budget, if they attack a surrogate's."""
    runs: list[Run]
    fit: NoisyFit
    network_f: Discriminator | None
    seed: int
    repeat: int

    @property
    def libraries(self) -> list[str]:
        return ["torch.fx.experimental.symbolic_shapes"]  # Passing a gradient in imports it.


class QueryLabels(Spec):
    step = Step("query_labels", f"{STEPS}.query_labels", price=f"{PRICES}:query_labels")

    records: Records
    model: Artifact
    is_reference: bool
    queries: int
    precision: Precision


class Queried(Record):
    """A model that the audit queries."""

    model: Artifact
    noise: Artifact | None
    """MemGuard's noise for it. A model with none answers without any defence."""


class AuditDefences(Spec):
    step = Step("audit", f"{STEPS}.audit", ".json", price=f"{PRICES}:audit")

    records: Records
    target: Queried
    shadow: Queried
    references: list[Queried]
    robustness: list[Artifact]
    """Under the target, and then under each reference. No defence changes a label."""
    label_queries: int
    defences: list[OutputDefence]
    seed: int
    repeat: int


class Fit(Record):
    """One run in one repeat."""

    file: Artifact
    position: int
    target: int


class FitAccuracy(Record):
    fits: list[Fit]
    by_vote: bool


ReleaseMeasure = Literal[
    "own attack accuracy",
    "expected distortion",
    "actual distortion",
    "changed labels",
    "undefended records",
    "records with noise",
]


class OfRelease(Record):
    releases: list[Artifact]
    """One for each target."""
    budget_position: int
    name: ReleaseMeasure | Literal["model accuracy"]


class OfAudit(Record):
    audits: list[Artifact]
    """One for each split of the records."""
    defence_position: int
    part: Literal["attacks", "best"]
    name: str
    """Of an attack, or of the attacker whose best attack it is."""
    field: str
    with_spread: bool = True


class Strongest(Record):
    """The attack with the highest mean over the splits, whoever can mount it."""

    audits: list[Artifact]
    defence_position: int
    field: str
    shows_queries: bool = False
    """In place of that attack's figure."""


class Utility(Record):
    """It is the same in every split."""

    audit: Artifact
    defence_position: int
    field: str


Measure = FitAccuracy | OfRelease | OfAudit | Strongest | Utility


class MembershipTable(DeclaredTable[Measure]):
    pass


class Curves(Record):
    """The ROC curves to draw."""

    audits: list[Artifact]
    panels: list[tuple[str, int]]
    """The title of each, and the position of its defence."""
    non_members: int


class Render(Spec):
    step = Step("render_membership", f"{STEPS}.render", "")

    heading: Heading
    scale: str
    records: Artifact
    tables: dict[str, MembershipTable]
    curves: Curves | None
    """With none, there are no figures and no claims."""
