"""Descriptions of networks, and what the steps that make models are told."""

from pydantic import JsonValue

from pipeline_lib.engine.artifact import Artifact, Code, Record, Spec, Step, Unhashed
from pipeline_lib.models.settings import Training
from pipeline_lib.settings import Precision

PRICES = "pipeline_lib.models.prices"


class LibraryNetwork(Record):
    reference: str
    """`timm/NAME`, `torchvision/NAME` or `hf/OWNER/NAME`."""
    library_version: str


class Normalisation(Record):
    mean: list[float]
    std: list[float]


class Network(Record):
    builder: Code | LibraryNetwork
    options: dict[str, JsonValue]
    normalisation: Normalisation | None = None
    size: tuple[int, int] | None = None
    """To which the model scales its input."""
    first_class: int = 0
    """Logits before this one, such as a background class, are dropped."""

    @property
    def libraries(self) -> list[str]:
        is_timm = isinstance(self.builder, LibraryNetwork) and self.builder.reference[:5] == "timm/"
        return ["timm"] if is_timm else []


class Blueprint(Record):
    """All that it takes to build a stored model again."""

    network: Network
    input_shape: tuple[int, ...]
    """Channels, height and width, or the number of features."""
    classes: int
    for_dp_sgd: bool = False
    """Whether its batch norms are replaced by group norms."""


class Train(Spec):
    step = Step(
        "train",
        "pipeline_lib.models.steps.train",
        ".safetensors",
        uses_gpu=True,
        price=f"{PRICES}:train",
    )

    images: Artifact
    network: Network
    training: Training
    precision: Precision
    seed: int
    compile: Unhashed[bool]
    name: Unhashed[str]

    @property
    def libraries(self) -> list[str]:
        return ["torch._dynamo"]  # Making an optimiser imports it.


class Checks(Record):
    """What a model must pass on the images."""

    gradient: bool = True
    """Whether it will be attacked, and not only asked for its predictions."""
    name: Unhashed[str]
    advice: Unhashed[str]
    """For a model that does not fit the labels."""


class ImportCheckpoint(Spec):
    step = Step(
        "import_checkpoint",
        "pipeline_lib.models.steps.import_checkpoint",
        ".safetensors",
        uses_gpu=True,
        price=f"{PRICES}:import_checkpoint",
    )

    images: Artifact
    network: Network
    content: str
    """Empty for a builder that brings its own weights."""
    path: Unhashed[str]
    weights_key: str
    checks: Checks

    @property
    def libraries_of_readers(self) -> list[str]:
        return self.network.libraries


class FetchModel(Spec):
    step = Step("fetch_model", "pipeline_lib.models.steps.fetch_model", ".safetensors")

    network: Network
    """Where it has no normalisation or size, the model's own are taken."""

    @property
    def libraries_of_readers(self) -> list[str]:
        return self.network.libraries


class CheckModel(Spec):
    step = Step("check_model", "pipeline_lib.models.steps.check_model", ".json", uses_gpu=True)

    images: Artifact
    model: Artifact
    checks: Checks


class CompareModels(Spec):
    step = Step("compare_models", "pipeline_lib.models.steps.compare_models", ".json")

    models: list[Artifact]
    names: Unhashed[list[str]]
    may_repeat: int = 0
    """It is an error if a model from this position on repeats an earlier one."""
