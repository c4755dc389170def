"""DenseNet-BC (Huang et al. 2017) for small images."""

from collections.abc import Sequence

from torch import Tensor, nn

from pipeline_lib.models.layers import Block, BuiltIn, conv_norm, head, join_channels


class DenseBlock(Block):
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

    def fused(self) -> nn.Module:
        from pipeline_lib.models.fused.blocks import dense_block
        from pipeline_lib.models.fused.network import Fused

        return Fused(dense_block, self)

    def forward(self, x: Tensor) -> Tensor:
        for position, layer in enumerate(self.layers):
            x = join_channels([x, layer(self.norms[position](x).relu_())])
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
    return BuiltIn(*parts, head(width, num_classes))
