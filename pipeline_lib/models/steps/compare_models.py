"""Step: which models have the same weights, whatever their files, names and number types."""

from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import write_json
from pipeline_lib.models.specs import CompareModels
from pipeline_lib.storage import load_weights

VALUES_A_TENSOR = 256
# As far as bfloat16 rounds any number, and float16 the smallest.
ROUNDING = {"rtol": 2**-7, "atol": 1e-7}
Sketch = dict[torch.Size, Tensor]


def _sketch(path: Path) -> Sketch:
    """Some of the values of all tensors of each shape, sorted."""
    by_shape = defaultdict(list)
    for tensor in load_weights(path).values():
        if tensor.is_floating_point():
            stride = max(tensor.numel() // VALUES_A_TENSOR, 1) | 1
            by_shape[tensor.shape].append(tensor.flatten()[::stride].to(torch.float32, copy=True))
    return {shape: torch.cat(parts).sort().values for shape, parts in by_shape.items()}


def _alike(first: Sketch, second: Sketch) -> bool:
    return (bool(first) and first.keys() == second.keys()) and all(
        len(values) == len(second[shape]) and values.allclose(second[shape], **ROUNDING)  # type: ignore[arg-type]
        for shape, values in first.items()
    )


def run(spec: CompareModels, job: Job) -> None:
    sketches = [_sketch(model.path) for model in spec.models]
    firsts = [
        next((earlier for earlier in range(number) if _alike(sketch, sketches[earlier])), number)
        for number, sketch in enumerate(sketches)
    ]
    for number in range(spec.may_repeat, len(firsts)):
        if firsts[number] != number:
            raise PerturblabError(
                f"{spec.names[number]} is the same model as {spec.names[firsts[number]]}. "
                "In this role it must be a model of its own: remove it, or give another."
            )
    write_json(job.output, {"first_alike": firsts})
