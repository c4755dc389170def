"""What the data steps are told."""

from typing import Literal

from pipeline_lib.engine.artifact import Artifact, Record, Spec, Step, Unhashed


class Download(Spec):
    step = Step(
        "download", "pipeline_lib.data.steps.download", ".tar.gz", is_data=True, is_pinned=True
    )

    sha256: str
    file: Unhashed[str]
    """Its name in the user's folder of downloads."""
    urls: Unhashed[list[str]]


class Source(Record):
    """A download, a path of the user's, or with neither the digits."""

    content: str
    download: Artifact | None = None
    path: Unhashed[str] = ""
    name: Unhashed[str]
    """What results call the data."""

    @property
    def libraries(self) -> list[str]:
        return [] if self.download or self.path else ["sklearn.datasets"]


class Sample(Record):
    split: Literal["train", "test"]
    start: int = 0
    count: int | None = None
    trains: bool = True
    """Whether any model learned from these data. If none did, unsplit data are all for testing."""
    if_none_is_left: Unhashed[str] = ""
    """Ends the error "All test images are ...", if there are no more than `start`."""


class LabelFile(Record):
    content: str
    path: Unhashed[str]
    image: str
    label: str
    target: str
    """These three name columns. The last may be empty."""
    first: int


class Reading(Record):
    size: tuple[int, int] | None = None
    channels: int | None = None
    classes: list[str] | None = None
    labels: LabelFile | None = None
    for_pretrained: bool = False
    """Whether class names are read as ImageNet's, and large images shrunk to its usual size."""


class Prepare(Spec):
    step = Step("prepare", "pipeline_lib.data.steps.prepare", is_data=True)

    source: Source
    sample: Sample
    reading: Reading

    @property
    def libraries(self) -> list[str]:
        return self.source.libraries
