"""The built-in networks' blocks on a tape. Each computes what its module's `forward` does."""

from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.models.fused.maps import Maps
from pipeline_lib.models.fused.operations import (
    conv_norm,
    convolve,
    max_pool,
    mix_channels,
    normalise,
)
from pipeline_lib.models.fused.tape import Backward, Tape


def _spans(widths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


def activation(tape: Tape, layers: Any, x: Tensor) -> tuple[Tensor, Backward]:
    """A norm and a ReLU."""
    return normalise(tape, layers[0], x)


def two_convolutions(tape: Tape, layers: Any, x: Tensor) -> tuple[Tensor, Backward]:
    """With a norm and a ReLU between them."""
    x, back_first = conv_norm(tape, layers[0], x)
    x, back_second = convolve(tape, layers[2], x)
    return x, lambda slope: back_first(back_second(slope))


def basic_block(tape: Tape, block: Any, x: Tensor) -> tuple[Tensor, Backward]:
    shortcut, back_shortcut = x, None
    if not isinstance(block.shortcut, nn.Identity):
        shortcut, back_shortcut = conv_norm(tape, block.shortcut, x, relu=False)
    inner, back_first = conv_norm(tape, block.first, x)
    y, back_second = conv_norm(tape, block.second, inner, plus=shortcut)

    def backward(slope: Tensor) -> Tensor:
        slope = torch.ops.aten.threshold_backward(slope, y, 0)
        at_shortcut = back_shortcut(slope) if back_shortcut else slope
        return back_first(back_second(slope)).add_(at_shortcut)

    tape.kept.append(y)
    return y, backward


def dense_block(tape: Tape, block: Any, x: Tensor) -> tuple[Tensor, Backward]:
    """All maps lie in one tensor, and so do their slopes. Nothing is concatenated."""
    *norms, closing = block.norms
    first, *later = _spans([x.shape[-1], *(layer[2].out_channels for layer in block.layers)])
    maps = Maps.of(tape, x.new_empty((*x.shape[:3], closing.num_features)))
    maps[first].values.copy_(x)
    maps[first].measured()
    steps = []
    for norm, layer, new in zip(norms, block.layers, later, strict=True):
        made, back_layer = two_convolutions(tape, layer, maps[: new.start].activate(norm))
        maps[new].values.copy_(made)
        maps[new].measured()
        steps.append((norm, back_layer, new))

    def backward(slope: Tensor) -> Tensor:
        slopes = maps.carry_back(closing, slope)
        for norm, back_layer, new in reversed(steps):
            slope = back_layer(maps[new].finished(slopes[..., new], norm.eps))
            maps[: new.start].carry_back(norm, slope, out=slopes[..., : new.start], add=True)
        return maps[first].finished(slopes[..., first], closing.eps)

    return maps.activate(closing), backward


def inception(tape: Tape, block: Any, x: Tensor) -> tuple[Tensor, Backward]:
    """One product opens three branches, and each branch writes its own channels of the output."""
    convs, norms = ([entry[position] for entry in block.entries] for position in (0, 1))
    lasts = (convs[0], block.three[0], block.five[1][0], block.projection[0])
    point, three, five, pooled = _spans([conv.out_channels for conv in lasts])
    entries = list(zip(convs, norms, _spans([conv.out_channels for conv in convs]), strict=True))
    y = x.new_empty((*x.shape[:3], block.outputs))

    mixed, back_mixed = mix_channels(tape, convs, x)
    maps = Maps.of(tape, mixed).measured()
    _, for_three, for_five = (
        maps[span].activate(norm, offset=conv.bias, out=out)
        for (conv, norm, span), out in zip(entries, (y[..., point], None, None), strict=True)
    )
    _, back_three = conv_norm(tape, block.three, for_three, out=y[..., three])
    for_five, back_inner = conv_norm(tape, block.five[0], for_five)
    _, back_five = conv_norm(tape, block.five[1], for_five, out=y[..., five])
    largest, back_pool = max_pool(tape, block.pool, x)
    _, back_projection = conv_norm(tape, block.projection, largest, out=y[..., pooled])

    def backward(slope: Tensor) -> Tensor:
        at_three, at_five = back_three(slope[..., three]), back_inner(back_five(slope[..., five]))
        slopes = torch.empty_like(mixed)
        for (conv, norm, span), at_entry in zip(
            entries, (slope[..., point], at_three, at_five), strict=True
        ):
            maps[span].carry_back(norm, at_entry, offset=conv.bias, out=slopes[..., span])
        at_x = back_pool(back_projection(slope[..., pooled]))
        return back_mixed(maps.finished(slopes, norms[0].eps), onto=at_x)

    return y, backward
