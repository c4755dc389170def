"""Runs an attack function on fast copies of the models, chunk by chunk."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline_lib.attacks.assembling import Method
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.attacks.surrogate import Surrogate
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.chunks import Chunks, chunk_for
from pipeline_lib.hardware.devices import compute_type, true_float32
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.settings import Precision

# Below so many images a chunk, a CPU spends its time on dispatch and on reading weights.
SMALLEST_CPU_CHUNK_PIXELS = 64 * 32 * 32
# Of the images, in one step of an attack.
WORKING_COPIES = 8


@dataclass(frozen=True)
class Batch:
    """Images to attack, on any device."""

    images: Tensor
    labels: Tensor
    targets: Tensor | None = None
    start: Tensor | None = None
    position: int = 0
    """That of the first image among all that are attacked."""


@dataclass(frozen=True)
class Outcome:
    """For each image, on the device of the images."""

    delta: Tensor
    gradients: Tensor
    """Backward passes, summed over the models."""
    seconds: Tensor

    @property
    def unmoved(self) -> Tensor:
        return ~self.delta.flatten(1).any(1)


def _checked(method: Method, problem: Problem) -> Tensor:
    delta = method(problem)
    if not isinstance(delta, Tensor) or delta.shape != problem.images.shape:
        raise PerturblabError("An attack must return a tensor shaped like the images.")
    delta = delta.detach().to(problem.images)
    if not delta.isfinite().all():
        raise PerturblabError("The attack gave a perturbation that is not finite.")
    inside = problem.project(delta)
    if (inside - delta).abs().max() > 1e-4 * problem.span:
        raise PerturblabError(
            "The attack left the epsilon ball or the image range. Return the "
            "perturbation, not the image, and pass it through `problem.project`."
        )
    return inside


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
        fast = [InferenceModel(model, probe, dtype) for model in models]
        if len(widths := {model.classes for model in fast}) > 1:
            raise PerturblabError(
                f"Models with {min(widths)} and with {max(widths)} classes make no ensemble."
            )
        self.models, self.device = [Surrogate(model) for model in fast], device
        activations = sum(model.bytes_per_image(probe) for model in fast)
        weights = sum(model.weight_bytes for model in fast)
        fitting = chunk_for(device, activations + WORKING_COPIES * probe[0].nbytes, weights)
        floor = SMALLEST_CPU_CHUNK_PIXELS // probe[0, 0].numel() if device.type == "cpu" else 1
        self.chunks = Chunks(chunk or max(fitting, floor), device)

    def _problem(self, batch: Batch, part: slice, budget: Budget) -> Problem:
        images = batch.images[part].detach().to(self.device, torch.float32, copy=True)
        start, targets = batch.start, batch.targets
        return Problem(
            models=self.models,
            images=images,
            labels=batch.labels[part].to(self.device, torch.int64),
            targets=None if targets is None else targets[part].to(self.device, torch.int64),
            start=torch.zeros_like(images) if start is None else start[part].detach().to(images),
            positions=range(batch.position + part.start, batch.position + part.stop),
            **vars(budget),
        )

    def _gradients(self) -> int:
        return sum(model.gradients for model in self.models)

    @true_float32()
    def over(self, function: Callable[[Problem], Tensor], batch: Batch, budget: Budget) -> Outcome:
        """Any function that gives values shaped like the images."""

        def work(part: slice) -> Tensor:
            """The costs go in two more columns, since a chunk may run in another process."""
            gradients, began = self._gradients(), time.perf_counter()
            values = function(self._problem(batch, part, budget))
            values[:1].cpu()  # Waits until a GPU has finished.
            costs = torch.tensor([self._gradients() - gradients, time.perf_counter() - began])
            each = (costs / len(values)).to(values).expand(len(values), 2)
            return torch.cat([values.flatten(1), each], 1).to(batch.images.device)

        joined = self.chunks.join(work, len(batch.images), doing="attack")
        delta = joined[:, :-2].reshape(batch.images.shape).contiguous()
        return Outcome(delta, gradients=joined[:, -2], seconds=joined[:, -1])

    def __call__(self, method: Method, batch: Batch, budget: Budget) -> Outcome:
        return self.over(lambda problem: _checked(method, problem), batch, budget)
