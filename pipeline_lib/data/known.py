"""Data sets that are known by name, and where any data set comes from."""

import difflib
from pathlib import Path
from typing import Any

from pipeline_lib.cache.artifact import Artifact, Step
from pipeline_lib.cache.fingerprint import content_hash
from pipeline_lib.errors import PerturblabError

DOWNLOAD = Step("download", "pipeline_lib.data.download", ".tar.gz")
DOWNLOADS = {
    "cifar10": (
        "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
        "md5:c58f30108f718f92721af3b95e74349a",
    ),
    "cifar100": (
        "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
        "md5:eb9058c3a382ffc7106e4002c42a8d85",
    ),
    "location30": (
        "https://raw.githubusercontent.com/privacytrustlab/datasets/"
        "169de9de00de049dd2e571cf7279e64698ac046a/dataset_location.tgz",
        "sha256:927203f85a868f8ee17a0ded1dc61699efe602167beabe34fbf45b4b1de94b33",
    ),
}
# Local files that can be told by their SHA-256, so that results say what they are.
DESCRIPTIONS = {
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "digits": "scikit-learn's digits",
    "location30": "Location30",
    DOWNLOADS["location30"][1].removeprefix("sha256:"): "Location30",
    "c562d90f16f2364941ee596663171764f871c78be386d92d6cfb3cfac2be07d2": "CIFAR-10 (JPEG copy)",
    "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce": "CIFAR-10",
}


class Source:
    """A data setting, resolved to its content."""

    def __init__(self, data: str, names: tuple[str, ...]) -> None:
        self.inputs: dict[str, Artifact] = {}
        self.context: dict[str, str] = {}
        path = Path(data).expanduser()
        if data in names:
            self.content = data
            if data in DOWNLOADS:
                url, self.content = DOWNLOADS[data]
                settings, context = {"checksum": self.content}, {"url": url}
                self.inputs["download"] = Artifact(DOWNLOAD, settings, {}, context, data)
        elif data and path.exists():
            self.content, self.context = content_hash(path), {"path": str(path)}
        else:
            close = difflib.get_close_matches(data.lower(), names, 1)
            hint = f"Did you mean {close[0]}?" if close else f"Known names: {', '.join(names)}."
            raise PerturblabError(f"The data path {data!r} does not exist. {hint}")
        self.name = DESCRIPTIONS.get(data if data in names else self.content, path.resolve().name)

    def artifact(self, step: Step, settings: dict[str, Any]) -> Artifact:
        return Artifact(step, settings | {"content": self.content}, self.inputs, self.context)
