"""Pieces that the built-in networks share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class Restructurable(nn.Module):
    """A block that can train in a form with fewer passes over memory.

    Both forms compute the same function from the same parameters and buffers.
    """

    restructured = False

    def restructure(self, compiled: bool) -> None:
        self.restructured = True


def restructure(model: nn.Module, compiled: bool) -> None:
    for module in model.modules():
        if isinstance(module, Restructurable):
            module.restructure(compiled)


def track_statistics(norm: Any, mean: Tensor, variance: Tensor) -> None:
    """What a batch norm does to its running statistics in training."""
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance, norm.momentum)
    norm.num_batches_tracked.add_(1)


class _Joined(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *maps: Tensor) -> Tensor:
        context.widths = [each.shape[1] for each in maps]
        return torch.cat(maps, 1)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, ...]:
        return tuple(part.clone() for part in slope.split(context.widths, 1))


def join_channels(maps: list[Tensor]) -> Tensor:
    """Each part's gradient is copied, since the CPU's kernels are slow on a slice of channels."""
    return _Joined.apply(*maps) if maps[0].is_cpu else torch.cat(maps, 1)


class GlobalMean(nn.Module):
    """Pools each channel to one value. Unlike torch's layer, it keeps a gradient channels-last."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).mean((1, 2))[:, :, None, None]


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = False
) -> nn.Sequential:
    """A size-preserving convolution (at stride 1) and its batch norm."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=bias),
        nn.BatchNorm2d(outputs),
    )


def residual_stages(
    block: Callable[[int, int, int], nn.Module], width: int, blocks: Sequence[int]
) -> tuple[nn.Sequential, int]:
    """Stages that each halve the resolution and double the width, and the final width."""
    layers, inputs = [], width
    for stage, count in enumerate(blocks):
        outputs = width * 2**stage
        for position in range(count):
            layers.append(block(inputs, outputs, 2 if stage and not position else 1))
            inputs = outputs
    return nn.Sequential(*layers), inputs


def head(inputs: int, classes: int) -> nn.Sequential:
    """Global average pooling, which accepts any image size, then the classifier."""
    return nn.Sequential(GlobalMean(), nn.Flatten(), nn.Linear(inputs, classes))
