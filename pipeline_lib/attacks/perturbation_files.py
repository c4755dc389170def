"""Opens perturbation files, and saves adversarial images."""

import io
import json
from collections.abc import Iterable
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
from pipeline_lib.storage import ALL_ROWS, blocks, load_attributes, load_rows, load_shapes


@dataclass(frozen=True)
class Perturbations:
    images: Tensor
    labels: Tensor
    index: Tensor
    components: dict[str, Tensor]
    epsilon: float
    bounds: tuple[float, float]
    settings: dict[str, Any]


def load_perturbations(path: str | Path, rows: slice = ALL_ROWS) -> Perturbations:
    """Reads `results/<name>/perturbations/<architecture>.h5`, or some of its images."""
    attributes = load_attributes(path := Path(path))
    if "epsilon" not in attributes:
        raise PerturblabError(f"{path} is not a perturbation file.")
    arrays = {name: torch.from_numpy(load_rows(path, name, rows)) for name in load_shapes(path)}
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


def _new_paths(folder: Path, names: Iterable[str]) -> list[Path]:
    paths = [folder / f"{name}.png" for name in names]
    if taken := next((path for path in paths if path.exists()), None):
        raise PerturblabError(f"{taken} exists. Choose another folder.")
    return paths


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
    paths = _new_paths(Path(folder), names or map(str, range(len(images))))
    pixels = to_bytes(perturb(images, delta, bounds), bounds).permute(0, 2, 3, 1).squeeze(3)
    for path, image in zip(paths, pixels.cpu().numpy(), strict=True):
        Image.fromarray(image).save(buffer := io.BytesIO(), "png")
        write_bytes(path, buffer.getvalue(), durable=False)
    return paths


def export_png(path: Path, component: str, folder: Path) -> int:
    """Saves a perturbation file's images as `<index>-<label>.png`, and returns their number."""
    about = load_perturbations(path, slice(0))
    if component not in about.components:
        raise PerturblabError(f"{path} has {', '.join(about.components)}, but no {component}.")
    index, labels = (load_rows(path, name, ALL_ROWS) for name in ("index", "label"))
    names = [f"{position}-{label}" for position, label in zip(index, labels, strict=True)]
    _new_paths(folder, names)
    for rows in blocks(len(names), about.images.shape[1:]):
        images, delta = (torch.from_numpy(load_rows(path, n, rows)) for n in ("image", component))
        save_png(images, delta, folder, about.bounds, names[rows])
    return len(names)
