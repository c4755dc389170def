"""What the parts of an attack are given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from pipeline_lib.attacks.problem import Model, Objective, Problem

Transform = Callable[[Tensor, "State"], Tensor]
IMAGES_A_STREAM = 64


@dataclass
class State:
    """One chunk of images, part of the way through an attack."""

    problem: Problem
    objective: Objective
    transforms: Sequence[Transform]
    copies: int
    steps: int
    delta: Tensor
    done: int = 0
    """How many of the `steps` have been taken."""
    memory: dict[str, Any] = field(default_factory=dict)
    """For what a part keeps from step to step, under a name of its own."""
    _draws: int = 0

    def _transformed(self, images: Tensor) -> Tensor:
        for transform in self.transforms:
            images = transform(images, self)
        return images

    def gradient(self, delta: Tensor, models: Sequence[Model] | None = None) -> Tensor:
        """Of the objective at `delta`, averaged over the transformed copies."""
        problem = replace(self.problem, models=models) if models else self.problem

        def one() -> Tensor:
            return problem.gradient(delta, problem.loss(self.objective), self._transformed)

        total = one()
        for _ in range(1, self.copies):
            total += one()
        return total if self.copies == 1 else total / self.copies

    def uniform(self, *shape: int) -> Tensor:
        """New draws from [0, 1), as (images, *shape). An image's do not depend on its chunk."""
        self._draws += 1
        positions = self.problem.positions
        first, skipped = divmod(positions.start, IMAGES_A_STREAM)
        streams = (
            self.problem.generator("draws", self._draws, number)
            for number in range(first, (positions.stop - 1) // IMAGES_A_STREAM + 1)
        )
        drawn = torch.cat([torch.rand(IMAGES_A_STREAM, *shape, generator=each) for each in streams])
        return drawn[skipped : skipped + len(positions)].to(self.delta.device)

    def noise(self) -> Tensor:
        """A new draw from [-1, 1) for each value of one image. All images share it."""
        self._draws += 1
        stream = self.problem.generator("noise", self._draws)
        return (torch.rand(self.delta.shape[1:], generator=stream) * 2 - 1).to(self.delta.device)
