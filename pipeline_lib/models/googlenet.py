"""GoogLeNet (Szegedy et al. 2015) for small images: batch norm and no auxiliary heads."""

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

# Per block: 1x1; reduce and 3x3; reduce and 5x5; pool projection.
STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


def unit(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return conv_norm(inputs, outputs, kernel, bias=True).append(nn.ReLU(inplace=True))


class Inception(Restructurable):
    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        point, reduce3, three, reduce5, five, pooled = widths
        self.outputs = point + three + five + pooled
        self.entries = nn.ModuleList(unit(inputs, width, 1) for width in (point, reduce3, reduce5))
        self.three = conv_norm(reduce3, three, 3, bias=True)
        self.five = nn.Sequential(unit(reduce5, five, 3), conv_norm(five, five, 3, bias=True))
        self.pool = nn.MaxPool2d(3, stride=1, padding=1)
        self.projection = conv_norm(inputs, pooled, 1, bias=True)

    def _merged_entries(self, x: Tensor) -> Sequence[Tensor]:
        """Reads the input once for the three 1x1 convolutions that open the block."""
        entries: Any = self.entries
        convs, norms = [entry[0] for entry in entries], [entry[1] for entry in entries]
        widths = [conv.out_channels for conv in convs]

        def joined(modules: Sequence[nn.Module], name: str) -> Tensor:
            return torch.cat([getattr(module, name) for module in modules])

        x = F.conv2d(x, joined(convs, "weight"), joined(convs, "bias"))
        mean, variance = (norms[0].running_mean.new_zeros(sum(widths)) for _ in range(2))
        scale, shift = joined(norms, "weight"), joined(norms, "bias")
        x = F.batch_norm(
            x, mean, variance, scale, shift, training=True, momentum=1.0, eps=norms[0].eps
        )
        for norm, *measured in zip(norms, mean.split(widths), variance.split(widths), strict=True):
            track_statistics(norm, *measured)
        return x.relu_().split(widths, 1)

    def forward(self, x: Tensor) -> Tensor:
        if self.restructured and self.training:
            point, three, five = self._merged_entries(x)
        else:
            point, three, five = (entry(x) for entry in self.entries)
        pooled = self.projection(self.pool(x))
        # One ReLU after the join serves all branches, and its gradient is contiguous.
        return join_channels([point, self.three(three), self.five(five), pooled]).relu_()


def googlenet(
    num_classes: int = 10, in_channels: int = 3, divisor: int = 1, blocks: Sequence[int] = (2, 5, 2)
) -> nn.Module:
    """`divisor` narrows every layer; `blocks` keeps the first so many blocks of each stage."""
    width = max(192 // divisor, 1)
    parts: list[nn.Module] = [unit(in_channels, width, 3)]
    for position, (stage, count) in enumerate(zip(STAGES, blocks, strict=True)):
        if position:
            parts.append(nn.MaxPool2d(3, stride=2, padding=1))
        for widths in stage[:count]:
            parts.append(block := Inception(width, [max(w // divisor, 1) for w in widths]))
            width = block.outputs
    return nn.Sequential(*parts, head(width, num_classes))
