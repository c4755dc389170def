"""Layers on a tape. Each gives its output, and the function that carries a slope back."""

from collections.abc import Sequence
from typing import Any

import torch
import triton
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.models.fused import pool_kernels
from pipeline_lib.models.fused.maps import Maps
from pipeline_lib.models.fused.tape import Backward, Tape

POOL_ROWS, POOL_COLUMNS = 32, 64


def to_torch(maps: Tensor) -> Tensor:
    return maps.permute(0, 3, 1, 2)


def from_torch(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).contiguous()


def _note_gradient(tape: Tape, conv: nn.Conv2d, gradient: Tensor) -> None:
    tape.gradients[conv.weight] = torch.empty_like(conv.weight).copy_(gradient)


def mix_channels(tape: Tape, convs: Sequence[nn.Conv2d], x: Tensor) -> tuple[Tensor, Backward]:
    """1x1 convolutions of the same maps, without their biases, as one matrix product."""
    weights = [tape.weight(conv).flatten(1) for conv in convs]
    weight = torch.cat(weights) if len(weights) > 1 else weights[0]
    inputs = x.flatten(0, 2) if tape.training else None

    def backward(slope: Tensor, onto: Tensor | None = None) -> Tensor:
        if inputs is not None:
            with tape.beside(inputs, slope):
                gradients = (slope.flatten(0, 2).T @ inputs).split([len(w) for w in weights])
                for conv, gradient in zip(convs, gradients, strict=True):
                    _note_gradient(tape, conv, gradient[:, :, None, None])
        if onto is None:
            return slope @ weight
        onto.flatten(0, 2).addmm_(slope.flatten(0, 2), weight)
        return onto

    return F.linear(x, weight), backward


def convolve(tape: Tape, conv: Any, x: Tensor) -> tuple[Tensor, Backward]:
    """Without its bias."""
    if conv.kernel_size == conv.stride == (1, 1):
        return mix_channels(tape, [conv], x)
    weight, shape, inputs = tape.weight(conv), x.shape, x if tape.training else None
    geometry = (conv.stride, conv.padding, conv.dilation, False, (0, 0), 1)

    def backward(slope: Tensor) -> Tensor:
        maps = slope.new_empty(shape) if inputs is None else inputs  # Then only for their shape.
        arguments = (to_torch(slope), to_torch(maps), weight, None, *geometry)
        if tape.training:
            with tape.beside(maps, slope):
                gradient = torch.ops.aten.convolution_backward(*arguments, (False, True, False))[1]
                _note_gradient(tape, conv, gradient)
        return from_torch(torch.ops.aten.convolution_backward(*arguments, (True, False, False))[0])

    return from_torch(F.conv2d(to_torch(x), weight, None, conv.stride, conv.padding)), backward


def normalise(
    tape: Tape,
    norm: nn.BatchNorm2d,
    x: Tensor,
    *,
    offset: Tensor | None = None,
    relu: bool = True,
    plus: Tensor | None = None,
    out: Tensor | None = None,
) -> tuple[Tensor, Backward]:
    """With `plus`, the way back starts before the ReLU, where the other term's does too."""
    maps, undoes_relu = Maps.of(tape, x).measured(), relu and plus is None

    def backward(slope: Tensor) -> Tensor:
        part = maps.carry_back(norm, slope, offset=offset, relu=undoes_relu)
        return maps.finished(part, norm.eps)

    return maps.activate(norm, offset=offset, relu=relu, plus=plus, out=out), backward


def conv_norm(tape: Tape, layers: Any, x: Tensor, **how: Any) -> tuple[Tensor, Backward]:
    """A convolution, its norm, and by default a ReLU."""
    conv, norm, *_ = layers
    x, back_conv = convolve(tape, conv, x)
    x, back_norm = normalise(tape, norm, x, offset=conv.bias, **how)
    return x, lambda slope: back_conv(back_norm(slope))


def max_pool(tape: Tape, pool: Any, x: Tensor) -> tuple[Tensor, Backward]:
    images, height, width, channels = x.shape
    sides = [(side - 1) // pool.stride + 1 for side in (height, width)]
    tape.kept.append(winners := x.new_empty((images, *sides, channels), dtype=torch.int8))

    def launch(kernel: Any, source: Tensor, *size: int) -> Tensor:
        out = source.new_empty((images, *size, channels))
        count = out.numel() // channels
        tiles = triton.cdiv(count, POOL_ROWS) * triton.cdiv(channels, POOL_COLUMNS)
        sizes = (count, height, width, *sides, channels)
        kernel[(tiles,)](source, out, winners, *sizes, pool.stride, POOL_ROWS, POOL_COLUMNS)
        return out

    pooled = launch(pool_kernels.pool, x, *sides)
    return pooled, lambda slope: launch(pool_kernels.unpool, slope, height, width)
