"""Step: a perturbation file."""

from collections.abc import Iterator
from typing import Any

from pipeline_lib.attacks.component_specs import Export
from pipeline_lib.attacks.steps.loading import load_perturbation
from pipeline_lib.engine.job import Job
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.storage import save_blocks


def _parts(spec: Export, data: StoredImages) -> Iterator[dict[str, Any]]:
    yield {"index": data.index, "label": data.labels}
    for rows in data.blocks():
        yield {"image": data.within(spec.bounds, rows)}
        for name, stored in spec.perturbations.items():
            yield {name: load_perturbation(stored, rows)}


def run(spec: Export, job: Job) -> None:
    data = StoredImages(spec.images)
    save_blocks(
        job.output,
        _parts(spec, data),
        epsilon=spec.epsilon,
        norm=spec.norm,
        pixel_range=spec.bounds,
        classes=data.classes,
        settings=spec.made_by,
    )
