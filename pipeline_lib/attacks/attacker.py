"""Runs an attack function on fast copies of the models, chunk by chunk."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.problem import Problem
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import chunk_for, compute_type, in_chunks
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.settings import Precision

Method = Callable[[Problem], Tensor]
# Below so many images a chunk, a CPU spends its time on dispatch and on reading weights.
SMALLEST_CPU_CHUNK_PIXELS = 64 * 32 * 32


class Attacker:
    def __init__(
        self,
        models: Sequence[nn.Module],
        images: Tensor,
        labels: Tensor,
        *,
        device: torch.device,
        precision: Precision = "auto",
        chunk: int | None = None,
    ) -> None:
        probe, dtype = images[:2].to(device, torch.float32), compute_type(device, precision)
        self.models = [InferenceModel(model, probe, dtype) for model in models]
        self.images, self.labels, self.device = images.detach(), labels, device
        fitting = chunk_for(device, sum(model.bytes_per_image(probe) for model in self.models))
        floor = SMALLEST_CPU_CHUNK_PIXELS // probe[0, 0].numel() if device.type == "cpu" else 1
        self.chunk = chunk or max(fitting, floor)

    def __call__(self, method: Method, budget: Budget, start: Tensor | None = None) -> Tensor:
        """The perturbation, in float32 on the device of the images."""
        low, high = budget.bounds

        def work(part: slice) -> Tensor:
            images = self.images[part].to(self.device, torch.float32, copy=True)
            first = torch.zeros_like(images) if start is None else start[part].detach().to(images)
            problem = Problem(
                models=self.models,
                images=images,
                labels=self.labels[part].to(self.device, torch.int64),
                start=first,
                positions=range(part.start, part.stop),
                **vars(budget),
            )
            delta = method(problem)
            if not isinstance(delta, Tensor) or delta.shape != images.shape:
                raise PerturblabError("An attack must return a tensor shaped like the images.")
            delta = delta.detach().float()
            if not delta.isfinite().all():
                raise PerturblabError("The attack gave a perturbation that is not finite.")
            inside = problem.project(delta)
            if (inside - delta).abs().max() > 1e-4 * (high - low):
                raise PerturblabError(
                    "The attack left the epsilon ball or the image range. Return the "
                    "perturbation, not the image, and pass it through `problem.project`."
                )
            return inside.to(self.images.device)

        return in_chunks(work, len(self.images), self.chunk, doing="attack")
