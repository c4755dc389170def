"""ResNet (He et al. 2016) for small images: a 3x3 stem and no stem pooling."""

from collections.abc import Sequence

from torch import Tensor, nn

from pipeline_lib.models.layers import conv_norm, head, residual_stages


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def resnet18(
    num_classes: int = 10, in_channels: int = 3, width: int = 64, blocks: Sequence[int] = (2,) * 4
) -> nn.Module:
    stem = conv_norm(in_channels, width, 3)
    stages, outputs = residual_stages(BasicBlock, width, blocks)
    return nn.Sequential(stem, nn.ReLU(inplace=True), stages, head(outputs, num_classes))
