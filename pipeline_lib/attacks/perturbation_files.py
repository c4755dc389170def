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

from pipeline_lib.attacks.naming import storable
from pipeline_lib.attacks.rounding import SLACK, size_of, to_levels
from pipeline_lib.attacks.settings import Norm
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import write_bytes
from pipeline_lib.storage import ALL_ROWS, blocks, load_attributes, load_rows, load_shapes


@dataclass(frozen=True)
class Perturbations:
    images: Tensor
    labels: Tensor
    index: Tensor
    components: dict[str, Tensor]
    epsilon: float
    norm: Norm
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
        norm=attributes["norm"],
        bounds=(low, high),
        settings=settings,
    )


def _new_paths(folder: Path, names: Iterable[str]) -> list[Path]:
    paths = [folder / f"{name}.png" for name in names]
    if taken := next((path for path in paths if path.exists()), None):
        raise PerturblabError(f"{taken} exists. Choose another folder.")
    return paths


def _save(levels: Tensor, paths: list[Path]) -> None:
    if levels.shape[1] not in (1, 3, 4):
        raise PerturblabError(f"PNG cannot hold {levels.shape[1]} channels.")
    for path, image in zip(paths, levels.permute(0, 2, 3, 1).squeeze(3).cpu().numpy(), strict=True):
        Image.fromarray(image).save(buffer := io.BytesIO(), "png")
        write_bytes(path, buffer.getvalue(), durable=False)


def save_png(
    images: Tensor,
    delta: Tensor,
    folder: str | Path,
    bounds: tuple[float, float] = (0, 1),
    names: list[str] | None = None,
    *,
    epsilon: float = 0,
    norm: Norm = "linf",
) -> list[Path]:
    """Writes each `image + delta` in 8 bits, and overwrites nothing.

    Rounding takes no image further than `epsilon`, or than its `delta` if that is larger.
    """
    paths = _new_paths(Path(folder), names or map(str, range(len(images))))
    _save(to_levels(images, delta, bounds=bounds, epsilon=epsilon, norm=norm), paths)
    return paths


def export_png(path: Path, component: str | None, folder: Path) -> str:
    """Saves a perturbation file's images as `<index>-<label>.png`, and says what it did."""
    about = load_perturbations(path, slice(0))
    component = component or ("dx" if "dx" in about.components else next(iter(about.components)))
    if (component := storable(component)) not in about.components:
        raise PerturblabError(f"{path} has {', '.join(about.components)}, but no {component}.")
    index, labels = (load_rows(path, name, ALL_ROWS) for name in ("index", "label"))
    paths = _new_paths(folder, (f"{n}-{label}" for n, label in zip(index, labels, strict=True)))
    in_levels, sizes = 255 / (about.bounds[1] - about.bounds[0]), []
    for rows in blocks(len(paths), about.images.shape[1:]):
        images, delta = (torch.from_numpy(load_rows(path, n, rows)) for n in ("image", component))
        levels = to_levels(
            images, delta, bounds=about.bounds, epsilon=about.epsilon, norm=about.norm
        )
        _save(levels, paths[rows])
        sizes += (
            size_of(levels - (images - about.bounds[0]) * in_levels, about.norm).flatten().tolist()
        )
    radius = about.epsilon * in_levels
    said = (
        f"Wrote {len(paths)} images with {component} to {folder}. They are up to {max(sizes):.3g} "
        f"grey levels from the originals, and epsilon is {radius:.4g}."
    )
    if outside := sum(size > radius + 2 * SLACK for size in sizes):
        said += f" {component} leaves the epsilon ball in {outside} of them."
    return said
