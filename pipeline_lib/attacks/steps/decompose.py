"""Step: split a perturbation along a direction, and make components from the parts."""

from functools import partial

import torch
from torch import Tensor

from pipeline_lib.attacks import component_specs as specs
from pipeline_lib.attacks import components
from pipeline_lib.attacks.rounding import rounded
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.seeds import stream
from pipeline_lib.storage import save_blocks


def _make(
    component: specs.Component,
    parts: dict[specs.Part, Tensor],
    *,
    spec: specs.Decompose,
    stored: StoredImages,
    rows: slice,
) -> Tensor:
    match component:
        case specs.Plain(part=part):
            return parts[part]
        case specs.PartialResidual(alpha=alpha):
            return components.residual(parts["whole"], parts["along"], alpha)
        case specs.Saturated(part=part):
            return components.saturate(parts[part], spec.epsilon, spec.norm)
        case specs.Recombined(ratio=ratio):
            return components.recombine(
                parts["along"], parts["residual"], ratio, epsilon=spec.epsilon, norm=spec.norm
            )
        case specs.Clipped(part=part):
            return components.clip_to_ball(parts[part], spec.epsilon, spec.norm)
        case specs.Rescaled(part=part, to_length_of=other):
            return components.match_length(parts[part], parts[other])
        case specs.RoundedToBytes(part=part):
            images = stored.within(spec.bounds, rows)
            seen = rounded(
                images, parts[part], bounds=spec.bounds, epsilon=spec.epsilon, norm=spec.norm
            )
            return seen - images
        case specs.Cosine():
            return components.cosine(parts["whole"], parts["along"])
        case specs.RandomSigns(seed=seed):
            shape, numbers = parts["whole"].shape[1:], range(rows.start, rows.stop)
            streams = (stream(seed, "signs", number) for number in numbers)
            bits = torch.stack([torch.randint(2, shape, generator=each) for each in streams])
            return components.saturate(bits * 2.0 - 1, spec.epsilon, spec.norm)


def _components(spec: specs.Decompose, images: StoredImages, rows: slice) -> dict[str, Tensor]:
    whole = load_perturbation(spec.whole, rows)
    along = torch.stack([load_perturbation(stored, rows) for stored in spec.along]).mean(0)
    parts: dict[specs.Part, Tensor] = {
        "whole": whole,
        "along": along,
        "residual": (residual := components.residual(whole, along)),
        "projection": whole - residual,
    }
    return {
        name: _make(component, parts, spec=spec, stored=images, rows=rows)
        for name, component in spec.components.items()
    }


def run(spec: specs.Decompose, job: Job) -> None:
    images = StoredImages(spec.images)
    made = map(partial(_components, spec, images), images.blocks())
    save_blocks(job.output, made, settings=spec.model_dump(mode="json"))
