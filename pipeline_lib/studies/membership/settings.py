"""Settings of the membership study."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from pipeline_lib.audit.settings import (
    DefenceClassifier,
    Discriminator,
    NoisyFit,
    Queries,
    ReferenceCount,
)
from pipeline_lib.models.settings import Descent, Share
from pipeline_lib.settings import (
    Count,
    JobCount,
    NonNegative,
    Options,
    Positive,
    Section,
    Seed,
    Several,
    Sweep,
    Width,
)


class Target(Descent):
    epochs: Count = 200
    hidden: list[Width] = [1024, 512, 256, 128]
    """Widths of the hidden layers."""
    builder: Annotated[str, Field(pattern="^$|:")] = ""
    """`file.py:function` that builds your own network in place of `hidden`."""
    options: Options = {}
    """Keyword arguments of the builder."""


class Extraction(Descent):
    epochs: Count = 50
    learning_rate: Positive = 0.02
    decay_after: Share = 0.8
    queries: Literal["public", "audited"] = "public"
    """The records whose defended outputs the surrogate learns from."""


class SlidesAttack(NoisyFit):
    classifier: Literal["logistic", "network"] = "logistic"
    """The attack classifier f. The network is that of `own_attack`."""
    tuned: bool = True
    """Whether f goes on learning together with p."""


class Scales(Section):
    """Fixed values of p, as the k of 0.8 ** k."""

    tables: Sweep[JobCount] = [1, 2, 3, 7, 10, 13, 17, 20, 23, 27, 30]
    """Experiments 3, 4 and 6."""
    appendix: JobCount = 30
    """The appendix takes every k from 1 to this."""
    experiment5: JobCount = 27
    """Experiment 5, randomized."""


class Audit(Section):
    references: ReferenceCount = 16
    """Reference models. Each audited record trains exactly half of them."""
    queries: Queries = 1000
    """Labels that `label_robustness` asks the target for, about each record."""
    defend_references: bool = True
    """Whether the attacker puts the target's defence on her shadow and reference models."""
    top_k: Count = 3
    """Scores that the top-k defence keeps."""
    decimals: Annotated[int, Field(ge=1, le=15)] = 1
    """Decimals that the rounding defence keeps."""
    temperature: Positive = 5
    """Of the temperature defence."""


class Membership(Section):
    data: str = "location30"
    """`location30`, `digits`, or the path of a CSV file, an archive of one, or an .npz."""
    label_column: str = ""
    """The column or array of labels. Empty: `label`, or the first column if there is no header."""
    ignore_columns: Several[str] = []
    """Columns that are not features."""
    members: Annotated[int, Field(ge=40, multiple_of=4)] = 1000
    """Records that train the target. The splits take five times as many."""
    seed: Seed = 0
    """All randomness of the study derives from it."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 10
    """Each has a new shadow, f, p and split of the audited records."""
    targets: Annotated[int, Field(ge=1, le=100)] = 5
    """Each has its own shuffle of the records. The repeats take them in turn, and limit them."""
    budgets: Sweep[NonNegative] = [1, 0.7, 0.5, 0.3, 0.1, 0]
    """MemGuard's bounds on the expected L1 distortion."""
    reading_budgets: Sweep[NonNegative] = [1, 0.5, 0]
    """The budgets of `attack_readings`."""
    reading_repeats: Count = 3
    """At most so many repeats make `attack_readings`, whose network f is slow to fit."""
    target: Target = Target()
    """The audited model. Shadows, references and surrogates have its architecture."""
    defence: DefenceClassifier = DefenceClassifier()
    """MemGuard's defence classifier g."""
    own_attack: Discriminator = Discriminator()
    """The attack that MemGuard's authors evaluated it with."""
    extraction: Extraction = Extraction()
    smoothing: SlidesAttack = SlidesAttack()
    scales: Scales = Scales()
    audit: Audit = Audit()

    @field_validator("budgets", "reading_budgets")
    @classmethod
    def _largest_first(cls, budgets: list[float]) -> list[float]:
        return sorted(budgets, reverse=True)
