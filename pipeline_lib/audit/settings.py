"""Settings of attacks and defences, which the studies share."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline_lib.audit.catalogue import FEWEST_QUERIES, MOST_QUERIES, MOST_REFERENCES
from pipeline_lib.engine.artifact import Record
from pipeline_lib.models.settings import Descent, Share
from pipeline_lib.settings import Count, Positive, Section, Width

ReferenceCount = Annotated[int, Field(ge=4, le=MOST_REFERENCES, multiple_of=2)]
Queries = Annotated[int, Field(ge=FEWEST_QUERIES, le=100 * MOST_QUERIES)]


class OutputDefence(Record):
    kind: Literal["memguard", "top k", "rounding", "temperature", "label only"]
    strength: float = 0
    """The budget, k, the number of decimals or the temperature."""


class Discriminator(Descent):
    """A network that tells members from others by their sorted outputs."""

    hidden: list[Width] = [512, 256, 128]
    """Widths of the hidden layers."""


class DefenceClassifier(Discriminator):
    hidden: list[Width] = [256, 128, 64]
    learning_rate: Positive = 0.001
    decay_after: Share = 1


class NoisyFit(Section):
    """How f and p of a `NoisyClassifier` are fitted."""

    epochs: Count = 500
    """Passes over the training half."""
    batch_size: Count = 256
    """Records per step."""
    learning_rate: Positive = 0.01
    """Of Adam."""
    hidden: list[Width] = [256, 256]
    """Hidden layers of the non-linear p."""
    training_samples: Annotated[int, Field(ge=2, multiple_of=2)] = 8
    """Experiments 4 to 6: draws of z per step, in antithetic pairs."""
    evaluation_samples: Annotated[int, Field(ge=2, multiple_of=2)] = 1000
    """Experiments 4 to 6: draws of z per test record."""
    restarts: Annotated[int, Field(ge=0)] = 2
    """Further tries for a non-linear p whose hidden units have died."""
