"""Runs an attack function on fast copies of the models, chunk by chunk."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.problem import Problem
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.chunks import Chunks, chunk_for
from pipeline_lib.hardware.devices import compute_type, true_float32
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.settings import Precision

Method = Callable[[Problem], Tensor]
# Below so many images a chunk, a CPU spends its time on dispatch and on reading weights.
SMALLEST_CPU_CHUNK_PIXELS = 64 * 32 * 32
# Of the images, in one step of an attack.
WORKING_COPIES = 8


class Attacker:
    def __init__(
        self,
        models: Iterable[nn.Module],
        probe: Tensor,
        *,
        device: torch.device,
        precision: Precision = "auto",
        chunk: int | None = None,
    ) -> None:
        """`probe` holds images like those to attack."""
        probe, dtype = probe[:2].detach().to(device, torch.float32), compute_type(device, precision)
        self.models, self.device = [InferenceModel(model, probe, dtype) for model in models], device
        activations = sum(model.bytes_per_image(probe) for model in self.models)
        fitting = chunk_for(device, activations + WORKING_COPIES * probe[0].nbytes)
        floor = SMALLEST_CPU_CHUNK_PIXELS // probe[0, 0].numel() if device.type == "cpu" else 1
        self.chunks = Chunks(chunk or max(fitting, floor), device)

    @true_float32()
    def __call__(
        self,
        method: Method,
        images: Tensor,
        labels: Tensor,
        *,
        budget: Budget,
        start: Tensor | None = None,
        position: int = 0,
    ) -> Tensor:
        """The perturbation, in float32 on the device of the images.

        `position` is that of the first image among all that are attacked.
        """
        low, high = budget.bounds

        def work(part: slice) -> Tensor:
            chunk = images[part].detach().to(self.device, torch.float32, copy=True)
            first = torch.zeros_like(chunk) if start is None else start[part].detach().to(chunk)
            problem = Problem(
                models=self.models,
                images=chunk,
                labels=labels[part].to(self.device, torch.int64),
                start=first,
                positions=range(position + part.start, position + part.stop),
                **vars(budget),
            )
            delta = method(problem)
            if not isinstance(delta, Tensor) or delta.shape != chunk.shape:
                raise PerturblabError("An attack must return a tensor shaped like the images.")
            delta = delta.detach().to(chunk)
            if not delta.isfinite().all():
                raise PerturblabError("The attack gave a perturbation that is not finite.")
            inside = problem.project(delta)
            if (inside - delta).abs().max() > 1e-4 * (high - low):
                raise PerturblabError(
                    "The attack left the epsilon ball or the image range. Return the "
                    "perturbation, not the image, and pass it through `problem.project`."
                )
            return inside.to(images.device)

        return self.chunks.join(work, len(images), doing="attack")
