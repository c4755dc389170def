"""The published attacks. Each takes a `Problem` and returns a perturbation.

`step` is in units of epsilon / iterations, so 1 just reaches the ball's surface.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline_lib.attacks.components import recombine, residual
from pipeline_lib.attacks.loop import Filter, combined
from pipeline_lib.attacks.parts import filters, rules, transforms
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.attacks.settings import SAMPLES
from pipeline_lib.attacks.state import State, Transform


def _with_momentum(
    problem: Problem,
    *,
    step: float,
    momentum: float,
    seeing: Sequence[Transform] = (),
    copies: int = 1,
    first: Sequence[Filter] = (),
) -> Tensor:
    return combined(
        problem,
        transforms=seeing,
        copies=copies,
        filters=[*first, partial(filters.momentum, decay=momentum)],
        rule=partial(rules.constant, step=step),
    )


def ifgsm(problem: Problem, step: float = 1.0) -> Tensor:
    """Kurakin et al. 2016."""
    return combined(problem, rule=partial(rules.constant, step=step))


def fgsm(problem: Problem) -> Tensor:
    """Goodfellow et al. 2014."""
    return ifgsm(replace(problem, iterations=1))


def pgd(problem: Problem, step: float = 2.5, random_start: bool = True) -> Tensor:
    """Madry et al. 2018."""
    start = problem.start + problem.random_start() if random_start else problem.start
    return ifgsm(replace(problem, start=start), step)


def mifgsm(problem: Problem, step: float = 1.0, momentum: float = 1.0) -> Tensor:
    """Dong et al. 2018."""
    return _with_momentum(problem, step=step, momentum=momentum)


def difgsm(
    problem: Problem,
    step: float = 1.0,
    momentum: float = 0.0,
    probability: float = 0.5,
    smallest: float = 0.9,
) -> Tensor:
    """Xie et al. 2019, as in torchattacks: all images are shrunk and padded alike."""
    stream = problem.generator("diversity")

    def draw(low: int, high: int) -> int:
        return int(torch.randint(low, max(high, low + 1), (1,), generator=stream))

    def diversify(images: Tensor, _: State) -> Tensor:
        height, width = images.shape[2:]
        columns = draw(max(int(width * smallest), 1), width)
        rows = max(round(columns * height / width), 1)
        top, left = draw(0, height - rows), draw(0, width - columns)
        if torch.rand(1, generator=stream) >= probability:
            return images
        small = F.interpolate(images, (rows, columns), mode="bilinear")
        margins = (left, width - columns - left, top, height - rows - top)
        return F.pad(small, margins, value=problem.bounds[0])

    return _with_momentum(problem, step=step, momentum=momentum, seeing=[diversify])


def dim(
    problem: Problem,
    step: float = 1.0,
    momentum: float = 1.0,
    probability: float = 0.5,
    largest: float = 1.1,
) -> Tensor:
    """Xie et al. 2019."""
    diversify = partial(transforms.resize_and_pad, probability=probability, largest=largest)
    return _with_momentum(problem, step=step, momentum=momentum, seeing=[diversify])


def tim(problem: Problem, step: float = 1.0, momentum: float = 1.0, size: int = 15) -> Tensor:
    """Dong et al. 2019."""
    blur = partial(filters.blur, size=size)
    return _with_momentum(problem, step=step, momentum=momentum, first=[blur])


def vmifgsm(
    problem: Problem,
    step: float = 1.0,
    momentum: float = 1.0,
    neighbours: int = SAMPLES,
    radius: float = 1.5,
) -> Tensor:
    """Wang and He 2021."""
    variance = partial(filters.variance, neighbours=neighbours, radius=radius)
    return _with_momentum(problem, step=step, momentum=momentum, first=[variance])


def sia(
    problem: Problem,
    step: float = 1.0,
    momentum: float = 1.0,
    copies: int = SAMPLES,
    blocks: int = 3,
) -> Tensor:
    """Wang et al. 2023."""
    alter = partial(transforms.alter_blocks, blocks=blocks)
    return _with_momentum(problem, step=step, momentum=momentum, seeing=[alter], copies=copies)


def bsr(
    problem: Problem,
    step: float = 1.0,
    momentum: float = 1.0,
    copies: int = SAMPLES,
    blocks: int = 3,
    degrees: float = 24.0,
) -> Tensor:
    """Wang et al. 2024."""
    shuffle = partial(transforms.shuffle_and_rotate, blocks=blocks, degrees=degrees)
    return _with_momentum(problem, step=step, momentum=momentum, seeing=[shuffle], copies=copies)


def cwa(problem: Problem, step: float = 2.0, momentum: float = 1.0) -> Tensor:
    """Chen et al. 2024, for ensembles."""
    return _with_momentum(problem, step=step, momentum=momentum, first=[filters.common_weakness])


def recombination(problem: Problem, step: float = 1.0, ratio: float = 2.0) -> Tensor:
    """Table 3 as an attack: the first model is the original, and the rest are the ensemble."""
    dx = ifgsm(replace(problem, models=problem.models[:1]), step)
    nr = ifgsm(replace(problem, models=problem.models[1:]), step)
    return problem.project(
        recombine(nr, residual(dx, nr), ratio, epsilon=problem.epsilon, norm=problem.norm)
    )
