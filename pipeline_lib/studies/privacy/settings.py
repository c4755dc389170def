"""Settings of the privacy study."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from pipeline_lib.audit.settings import Queries, ReferenceCount
from pipeline_lib.models.settings import Normalising, Training
from pipeline_lib.settings import (
    Count,
    ImageSize,
    NonNegative,
    Options,
    Positive,
    Section,
    Seed,
    Several,
)
from pipeline_lib.studies.privacy.defences import Defence

# Records that are neither audited nor trained on.
MOST_SPARE = 2000


class Model(Normalising):
    builder: str = ""
    """`file.py:function`, `perceptron`, or any image network. Empty: `perceptron` or `resnet18`."""
    options: Options = {}
    """Keyword arguments of the builder."""

    @model_validator(mode="before")
    @classmethod
    def _builder_alone(cls, given: Any) -> Any:
        return {"builder": given} if isinstance(given, str) else given


class NetworkTraining(Training):
    epochs: Count = 30
    batch_size: Annotated[int, Field(ge=2)] = 64
    learning_rate: Positive = 0.1
    schedule: Literal["constant", "one_cycle"] = "one_cycle"
    weight_decay: NonNegative = 0


class Privacy(Section):
    data: str = ""
    """`location30`, `cifar10`, `cifar100`, `digits`, or the path of a table or of images."""
    label_column: str = ""
    """Tables: the labels. Empty: `label`, or the first column if there is no header."""
    ignore_columns: Several[str] = []
    """Tables: columns that are not features."""
    text_columns: Several[str] = []
    """Tables: columns of codes, which are text though they look like numbers."""
    group_column: str = ""
    """Tables: whose each row is. It is no feature, and a person's rows stay together."""
    by: Several[str] = []
    """Tables: columns of subgroups to test, beside the classes."""
    image_size: ImageSize = None
    """Class folders: scale and centre-crop every image to `[height, width]`, or to one side."""
    channels: Count | None = None
    """Class folders: 1 or 3 (the default). Arrays: tells the channel axis where shapes do not."""
    members: Annotated[int, Field(ge=20)] | None = None
    """Records that train the target. As many others are audited. Empty: two fifths of the data."""
    model: Model = Model()
    training: NetworkTraining = NetworkTraining()
    """For a torch module. Only images are cropped and flipped."""
    references: ReferenceCount = 16
    """Reference models: an even number from 4. Each audited record trains half of them."""
    queries: Queries | None = None
    """Labels asked of the target about each record. Empty: 32 for images, and more for tables."""
    defences: Annotated[list[Defence], Field(min_length=1, max_length=30)] = Field(["none"])  # type: ignore[list-item]
    """What to compare: a name such as `none`, or a name with its settings."""
    seed: Seed = 0
    """All randomness of the study derives from it."""

    @field_validator("defences", mode="before")
    @classmethod
    def _one_for_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) else given

    @field_validator("defences")
    @classmethod
    def _distinct(cls, defences: list[Defence]) -> list[Defence]:
        names = [defence.name for defence in defences]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"lists {twice[0]} twice")
        return defences
