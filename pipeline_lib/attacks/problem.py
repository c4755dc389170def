"""What an attack function is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline_lib.attacks.components import clip_to_ball, divide, perturb, saturate
from pipeline_lib.attacks.parts import objectives
from pipeline_lib.attacks.settings import Average, Norm
from pipeline_lib.seeds import stream

Model = Callable[[Tensor], Tensor]
Objective = Callable[[Tensor, "Problem"], Tensor]


def _finite(gradient: Tensor) -> Tensor:
    """An undefined slope is flat, and an infinite one as steep as the image's steepest other."""
    if gradient.sum().isfinite():
        return gradient
    steepest = gradient.nan_to_num(0, 0, 0).abs().amax((1, 2, 3), keepdim=True)
    steepest = torch.where(steepest == 0, 1, steepest)
    return gradient.nan_to_num(0).clamp(-steepest, steepest)


@dataclass(frozen=True)
class Problem:
    """One chunk of images, the models to fool, and the budget."""

    models: Sequence[Model]
    images: Tensor
    labels: Tensor
    start: Tensor
    """The perturbation to start from."""
    epsilon: float
    iterations: int
    bounds: Sequence[float]
    norm: Norm
    average: Average
    seed: int
    positions: range
    """Where these images stand among all that are attacked."""
    targets: Tensor | None = None
    """In a targeted attack, the class that each image is to be taken for."""

    @property
    def span(self) -> float:
        """From black to white."""
        return self.bounds[1] - self.bounds[0]

    @property
    def epsilon_per_value(self) -> float:
        """How far each value moves if all of them move equally."""
        values = math.prod(self.images.shape[1:])
        return self.epsilon if self.norm == "linf" else self.epsilon / math.sqrt(values)

    def loss(self, objective: Objective) -> Model:
        """The ensemble's `objective`, summed over images, from logits (models, images, classes)."""

        def total(logits: Tensor) -> Tensor:
            members = logits.mean(0, keepdim=True) if self.average == "logits" else logits
            return torch.stack([objective(each, self).sum() for each in members]).mean()

        return total

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """The default `loss`. With targets it is theirs, negated."""
        return self.loss(objectives.cross_entropy)(logits)

    def gradient(
        self, delta: Tensor, loss: Model | None = None, transform: Model | None = None
    ) -> Tensor:
        """The gradient of `loss` (default: `cross_entropy`) at `transform(images + delta)`."""
        with torch.enable_grad():
            x = (self.images + delta).requires_grad_()
            seen = transform(x) if transform else x
            logits = torch.stack([model(seen) for model in self.models])
            (slope,) = torch.autograd.grad((loss or self.cross_entropy)(logits), logits)
            # A confident image has a tiny slope, which 16 bits would round to zero on the way back.
            scale = slope.abs().amax((0, 2), keepdim=True)
            (gradient,) = torch.autograd.grad((logits * divide(slope, scale)).sum(), x)
        return _finite(gradient.mul_(scale.view(-1, 1, 1, 1)))

    def project(self, delta: Tensor) -> Tensor:
        """Into the epsilon ball, then into the image range."""
        inside = clip_to_ball(delta, self.epsilon, self.norm)
        return perturb(self.images, inside, self.bounds).sub_(self.images)

    def ascend(self, delta: Tensor, direction: Tensor, step: float) -> Tensor:
        """A projected step of `step * epsilon` along `direction`, steepest in the ball's norm."""
        return self.project(delta + saturate(direction, step * self.epsilon, self.norm))

    def generator(self, *purpose: int | str) -> torch.Generator:
        """A CPU stream that is the same for every chunk."""
        return stream(self.seed, *purpose)

    def random_start(self) -> Tensor:
        """Uniform in the ball. Each image has its own stream, so chunks do not matter."""
        shape, points = self.images.shape[1:], []
        for position in self.positions:
            draws = self.generator("start", position)
            if self.norm == "linf":
                points.append(torch.rand(shape, generator=draws) * 2 - 1)
            else:
                point = torch.randn(shape, generator=draws)
                radius = torch.rand((), generator=draws) ** (1 / point.numel())
                points.append(point * (radius / point.norm()))
        return self.epsilon * torch.stack(points).to(self.images)
