"""Blocks that compute the same function as the plain ones with fewer passes over memory.

They keep the plain blocks' parameters and buffers, so the weights of either fit the other.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.models.densenet import DenseBlock
from pipeline_lib.models.googlenet import Inception


def _measure(x: Tensor, norm: Any) -> tuple[Tensor, Tensor, Tensor]:
    """`x` standardised over the batch, with the mean and unbiased variance of each channel."""
    mean, variance = (norm.running_mean.new_zeros(x.shape[1]) for _ in range(2))
    return F.batch_norm(x, mean, variance, None, None, True, 1.0, norm.eps), mean, variance


def _track(norm: Any, mean: Tensor, variance: Tensor) -> None:
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance, norm.momentum)
    norm.num_batches_tracked.add_(1)


class SharedStatistics(DenseBlock):
    """Standardises each map once. The plain block does it again in every later layer."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        maps, mean, variance = _measure(x, self.norms[0])
        for norm, layer in zip(self.norms, self.layers, strict=False):
            new = _measure(layer(self._activate(norm, maps, mean, variance)), norm)
            maps = torch.cat([maps, new[0]], 1)
            mean, variance = torch.cat([mean, new[1]]), torch.cat([variance, new[2]])
        return self._activate(self.norms[-1], maps, mean, variance)

    @staticmethod
    def _activate(norm: Any, maps: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        _track(norm, mean, variance)
        # A batch norm with mean 0 and variance 1 is the scale and shift in one kernel.
        zero, one = torch.zeros_like(mean), torch.full_like(mean, 1 - norm.eps)
        return F.batch_norm(maps, zero, one, norm.weight, norm.bias, False, 0.0, norm.eps).relu_()


class MergedEntries(Inception):
    """Reads the input once for the three 1x1 convolutions, and their norms, that open a block."""

    def enter(self, x: Tensor) -> Sequence[Tensor]:
        if not self.training:
            return super().enter(x)
        entries: Any = self.entries
        convs, norms = [entry[0] for entry in entries], [entry[1] for entry in entries]
        widths = [conv.out_channels for conv in convs]

        def joined(modules: Sequence[nn.Module], name: str) -> Tensor:
            return torch.cat([getattr(module, name) for module in modules])

        x = F.conv2d(x, joined(convs, "weight"), joined(convs, "bias"))
        mean, variance = (norms[0].running_mean.new_zeros(sum(widths)) for _ in range(2))
        scale, shift = joined(norms, "weight"), joined(norms, "bias")
        x = F.batch_norm(x, mean, variance, scale, shift, True, 1.0, norms[0].eps).relu_()
        for norm, *measured in zip(norms, mean.split(widths), variance.split(widths), strict=True):
            _track(norm, *measured)
        return x.split(widths, 1)


def restructure(model: nn.Module, compiled: bool) -> None:
    """Switches the built-in blocks of `model` to their restructured forms, in place."""
    forms: dict[type, type] = {Inception: MergedEntries}
    if compiled:  # Sharing pays only once a compiler fuses the scale and shift with the ReLU.
        forms[DenseBlock] = SharedStatistics
    for module in model.modules():
        module.__class__ = forms.get(type(module), type(module))
