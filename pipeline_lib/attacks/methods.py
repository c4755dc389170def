"""The attacks. Each takes a `Problem` and returns a perturbation.

`step` is in units of epsilon / iterations, so 1 just reaches the ball's surface.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline_lib.attacks.components import divide, recombine, residual
from pipeline_lib.attacks.problem import Problem


def _climb(
    problem: Problem, gradient: Callable[[Tensor], Tensor], *, step: float, momentum: float
) -> Tensor:
    delta, velocity = problem.project(problem.start), torch.zeros_like(problem.start)
    for _ in range(problem.iterations):
        direction = gradient(delta)
        if momentum:
            size = direction.abs().mean((1, 2, 3), keepdim=True)
            direction = velocity = momentum * velocity + divide(direction, size)
        delta = problem.ascend(delta, direction, step / problem.iterations)
    return delta


def ifgsm(problem: Problem, step: float = 1.0) -> Tensor:
    """Kurakin et al. 2016."""
    return _climb(problem, problem.gradient, step=step, momentum=0)


def fgsm(problem: Problem) -> Tensor:
    """Goodfellow et al. 2014."""
    return ifgsm(replace(problem, iterations=1))


def pgd(problem: Problem, step: float = 2.5, random_start: bool = True) -> Tensor:
    """Madry et al. 2018."""
    start = problem.start + problem.random_start() if random_start else problem.start
    return ifgsm(replace(problem, start=start), step)


def mifgsm(problem: Problem, step: float = 1.0, momentum: float = 1.0) -> Tensor:
    """Dong et al. 2018."""
    return _climb(problem, problem.gradient, step=step, momentum=momentum)


def difgsm(
    problem: Problem,
    step: float = 1.0,
    momentum: float = 0.0,
    probability: float = 0.5,
    smallest: float = 0.9,
) -> Tensor:
    """Xie et al. 2019: with `probability`, a step sees the images shrunk and padded with black."""
    stream = problem.generator("diversity")

    def draw(low: int, high: int) -> int:
        return int(torch.randint(low, max(high, low + 1), (1,), generator=stream))

    def diversify(images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        columns = draw(max(int(width * smallest), 1), width)
        rows = max(round(columns * height / width), 1)
        top, left = draw(0, height - rows), draw(0, width - columns)
        if torch.rand(1, generator=stream) >= probability:
            return images
        small = F.interpolate(images, (rows, columns), mode="bilinear")
        margins = (left, width - columns - left, top, height - rows - top)
        return F.pad(small, margins, value=problem.bounds[0])

    gradient = partial(problem.gradient, transform=diversify)
    return _climb(problem, gradient, step=step, momentum=momentum)


def recombination(problem: Problem, step: float = 1.0, ratio: float = 2.0) -> Tensor:
    """Table 3 as an attack: the first model is the original, and the rest are the ensemble."""
    dx = ifgsm(replace(problem, models=problem.models[:1]), step)
    nr = ifgsm(replace(problem, models=problem.models[1:]), step)
    return problem.project(
        recombine(nr, residual(dx, nr), ratio, epsilon=problem.epsilon, norm=problem.norm)
    )
