"""Descriptions of networks, and what the steps that make models are told."""

from pydantic import JsonValue

from pipeline_lib.engine.artifact import Artifact, Code, Record, Spec, Step, Unhashed
from pipeline_lib.models.settings import Training
from pipeline_lib.settings import Precision

PRICES = "pipeline_lib.models.prices"


class LibraryNetwork(Record):
    reference: str
    """`timm/NAME` or `torchvision/NAME`."""
    library_version: str


class Normalisation(Record):
    mean: list[float]
    std: list[float]


class Network(Record):
    builder: Code | LibraryNetwork
    options: dict[str, JsonValue]
    normalisation: Normalisation | None = None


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
    path: Unhashed[str]
