"""SENet (Hu et al. 2017) for small images, with pre-activation blocks."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from pipeline_lib.models.layers import GlobalMean, conv_norm, head, residual_stages


class ExcitedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, reduction: int) -> None:
        super().__init__()
        squeezed = max(outputs // reduction, 1)
        self.norm = nn.BatchNorm2d(inputs)
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.shortcut = None if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride, bias=False)
        self.gate = nn.Sequential(
            GlobalMean(),
            nn.Conv2d(outputs, squeezed, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(squeezed, outputs, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        active = self.norm(x).relu_()
        shortcut = x if self.shortcut is None else self.shortcut(active)
        residual = self.second(self.first(active).relu_())
        return shortcut.addcmul(residual, self.gate(residual))


def senet18(
    num_classes: int = 10,
    in_channels: int = 3,
    width: int = 64,
    blocks: Sequence[int] = (2,) * 4,
    reduction: int = 16,
) -> nn.Module:
    stem = conv_norm(in_channels, width, 3)
    stages, outputs = residual_stages(partial(ExcitedBlock, reduction=reduction), width, blocks)
    return nn.Sequential(stem, nn.ReLU(inplace=True), stages, head(outputs, num_classes))
