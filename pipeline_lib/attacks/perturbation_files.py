"""Opens perturbation files, and saves adversarial images."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from pipeline_lib.attacks.components import perturb
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import write_bytes
from pipeline_lib.models.pixels import to_bytes
from pipeline_lib.storage import load_arrays, load_attributes


@dataclass(frozen=True)
class Perturbations:
    images: Tensor
    labels: Tensor
    index: Tensor
    components: dict[str, Tensor]
    epsilon: float
    bounds: tuple[float, float]
    settings: dict[str, Any]


def load_perturbations(path: str | Path) -> Perturbations:
    """Reads `results/<name>/perturbations/<architecture>.h5`."""
    attributes = load_attributes(path := Path(path))
    if "epsilon" not in attributes:
        raise PerturblabError(f"{path} is not a perturbation file.")
    arrays = {name: torch.from_numpy(values) for name, values in load_arrays(path).items()}
    images, labels, index = (arrays.pop(name) for name in ("image", "label", "index"))
    low, high = attributes["pixel_range"].tolist()
    settings = json.loads(attributes["settings"])
    return Perturbations(
        images=images,
        labels=labels,
        index=index,
        components=arrays,
        epsilon=float(attributes["epsilon"]),
        bounds=(low, high),
        settings=settings,
    )


def save_png(
    images: Tensor,
    delta: Tensor,
    folder: str | Path,
    bounds: tuple[float, float] = (0, 1),
    names: list[str] | None = None,
) -> list[Path]:
    """Writes each `image + delta`, rounded to 8 bits, without further loss. Overwrites nothing."""
    if images.shape[1] not in (1, 3, 4):
        raise PerturblabError(f"PNG cannot hold {images.shape[1]} channels.")
    paths = [Path(folder) / f"{name}.png" for name in names or map(str, range(len(images)))]
    if taken := next((path for path in paths if path.exists()), None):
        raise PerturblabError(f"{taken} exists. Choose another folder.")
    pixels = to_bytes(perturb(images, delta, bounds), bounds).permute(0, 2, 3, 1).squeeze(3)
    for path, image in zip(paths, pixels.cpu().numpy(), strict=True):
        Image.fromarray(image).save(buffer := io.BytesIO(), "png")
        write_bytes(path, buffer.getvalue(), durable=False)
    return paths
