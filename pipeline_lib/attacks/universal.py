"""One perturbation for all images."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pipeline_lib.attacks.attacker import Attacker, Batch
from pipeline_lib.attacks.components import clip_to_ball, saturate, unit
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.attacks.specs import Budget
from pipeline_lib.progress import track
from pipeline_lib.seeds import stream

IMAGES_A_STEP, FIRST_STEP, MOMENTUM = 8, 0.5, 0.8


def _direction(problem: Problem) -> Tensor:
    """At unit length, so that no image outweighs the others."""
    return unit(problem.gradient(problem.project(problem.start)))


def fit_universal(
    attacker: Attacker, read: Callable[[Sequence[int]], Batch], count: int, budget: Budget
) -> Tensor:
    """Stochastic ascent, with a pass over the `count` images for each iteration.

    `read` gives the images at some positions. The result has the shape of one image.
    """
    steps = [
        rows.tolist()
        for number in range(budget.iterations)
        for rows in torch.randperm(count, generator=stream(budget.seed, "universal", number)).split(
            IMAGES_A_STEP
        )
    ]
    delta = velocity = torch.zeros_like(read([0]).images)
    for done, rows in enumerate(track(steps, doing="steps")):
        batch = read(rows)
        batch = replace(batch, start=delta.expand_as(batch.images))
        directions = attacker.over(_direction, batch, budget).delta
        velocity = MOMENTUM * velocity + directions.mean(0, keepdim=True)
        size = FIRST_STEP * budget.epsilon * (1 - done / len(steps))
        delta = clip_to_ball(
            delta + saturate(velocity, size, budget.norm), budget.epsilon, budget.norm
        )
    return delta[0]
