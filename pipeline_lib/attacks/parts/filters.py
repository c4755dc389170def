"""What becomes of a gradient. Each takes (gradient, state), and gives a direction."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline_lib.attacks.components import divide, unit
from pipeline_lib.attacks.settings import SAMPLES
from pipeline_lib.attacks.state import State
from pipeline_lib.errors import PerturblabError


def momentum(gradient: Tensor, state: State, decay: float = 1.0) -> Tensor:
    """Dong et al. 2018."""
    if not decay:
        return gradient
    size = gradient.abs().mean((1, 2, 3), keepdim=True)
    velocity = divide(gradient, size).add_(state.memory.get("velocity", 0), alpha=decay)
    state.memory["velocity"] = velocity
    return velocity


def blur(gradient: Tensor, state: State, size: int = 15) -> Tensor:
    """Dong et al. 2019: a Gaussian of `size` pixels, cut off at three standard deviations."""
    if not isinstance(size, int) or size < 1 or size % 2 == 0:
        raise PerturblabError("The size of a blur must be an odd number of pixels.")
    weights, channels = (-torch.linspace(-3, 3, size).square() / 2).softmax(0), gradient.shape[1]
    across = weights.to(gradient).expand(channels, 1, 1, size)
    for kernel in (across, across.transpose(2, 3)):
        gradient = F.conv2d(gradient, kernel, padding="same", groups=channels)
    return gradient


def variance(
    gradient: Tensor, state: State, neighbours: int = SAMPLES, radius: float = 1.5
) -> Tensor:
    """Wang and He 2021: adds how the last gradient differed from the mean of those around it.

    `radius` is in units of epsilon.
    """
    problem, corrected = state.problem, gradient + state.memory.get("variance", 0)
    if neighbours and state.done + 1 < state.steps:
        reach = radius * problem.epsilon_per_value
        around = sum(state.gradient(state.delta + reach * state.noise()) for _ in range(neighbours))
        state.memory["variance"] = around / neighbours - gradient
    return corrected


def common_weakness(
    gradient: Tensor, state: State, back: float = 1 / 15, stride: float = 250.0
) -> Tensor:
    """Chen et al. 2024: where a step back, and then a long step for each model in turn, lead.

    `back` is in units of epsilon, and `stride` is a length in units of the image range.
    """
    problem = state.problem
    inner = problem.ascend(state.delta, gradient, -back)
    for model in problem.models:
        velocity = state.memory.get("inner velocity", 0) + unit(state.gradient(inner, [model]))
        state.memory["inner velocity"] = velocity
        inner = problem.project(inner + stride * problem.span * velocity)
    return inner - state.delta
