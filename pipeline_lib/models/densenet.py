"""DenseNet-BC (Huang et al. 2017) for small images."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.models.layers import (
    Restructurable,
    conv_norm,
    head,
    join_channels,
    track_statistics,
)


def _standardise(x: Tensor, norm: Any) -> tuple[Tensor, Tensor, Tensor]:
    """`x` standardised over the batch, with the mean and unbiased variance of each channel."""
    mean, variance = (norm.running_mean.new_zeros(x.shape[1]) for _ in range(2))
    return (
        F.batch_norm(x, mean, variance, training=True, momentum=1.0, eps=norm.eps),
        mean,
        variance,
    )


def _activate(norm: Any, standardised: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    track_statistics(norm, mean, variance)
    # A batch norm with mean 0 and variance 1 is the scale and shift in one kernel.
    zero, one = torch.zeros_like(mean), torch.full_like(mean, 1 - norm.eps)
    return F.batch_norm(standardised, zero, one, norm.weight, norm.bias, eps=norm.eps).relu_()


class DenseBlock(Restructurable):
    """Bottleneck layers that each read all earlier maps, then a closing norm and ReLU.

    The closing norm is the one that opens the next transition or the head. It lives here because
    it reads the same maps as the layers' norms do.
    """

    def __init__(self, inputs: int, layers: int, growth: int) -> None:
        super().__init__()
        widths = [inputs + layer * growth for layer in range(layers + 1)]
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths)
        self.layers = nn.ModuleList(
            nn.Sequential(
                conv_norm(width, 4 * growth, 1),
                nn.ReLU(inplace=True),
                nn.Conv2d(4 * growth, growth, 3, padding=1, bias=False),
            )
            for width in widths[:-1]
        )

    def restructure(self, compiled: bool) -> None:
        # Sharing pays only once a compiler fuses the scale and shift with the ReLU.
        self.restructured = compiled

    def _pairs(self) -> list[tuple[nn.Module, nn.Module]]:
        """Each layer with its norm. torch 2.9 cannot compile a `zip` of unequal lengths."""
        return [(self.norms[position], layer) for position, layer in enumerate(self.layers)]

    def _with_shared_statistics(self, x: Tensor) -> Tensor:
        """Standardises each map once. The plain form does it again in every later layer."""
        maps, mean, variance = _standardise(x, self.norms[0])
        for norm, layer in self._pairs():
            new = _standardise(layer(_activate(norm, maps, mean, variance)), norm)
            maps = torch.cat([maps, new[0]], 1)
            mean, variance = torch.cat([mean, new[1]]), torch.cat([variance, new[2]])
        return _activate(self.norms[-1], maps, mean, variance)

    def forward(self, x: Tensor) -> Tensor:
        if self.restructured and self.training:
            return self._with_shared_statistics(x)
        for norm, layer in self._pairs():
            x = join_channels([x, layer(norm(x).relu_())])
        return self.norms[-1](x).relu_()


def densenet121(
    num_classes: int = 10,
    in_channels: int = 3,
    growth: int = 32,
    blocks: Sequence[int] = (6, 12, 24, 16),
) -> nn.Module:
    width = 2 * growth
    parts: list[nn.Module] = [nn.Conv2d(in_channels, width, 3, padding=1, bias=False)]
    for position, layers in enumerate(blocks):
        if position:
            parts += [nn.Conv2d(width, width // 2, 1, bias=False), nn.AvgPool2d(2)]
            width //= 2
        parts.append(DenseBlock(width, layers, growth))
        width += layers * growth
    return nn.Sequential(*parts, head(width, num_classes))
