"""Fully connected ReLU networks, on which the membership study spends most of its time."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "relu" if relu else "none", [], "")


@cache
def has_onednn_linear() -> bool:
    """The operator is private, so a build or a release of PyTorch may lack it or change it."""
    try:
        _onednn_linear(torch.ones(1, 1), torch.ones(1, 1), None, relu=True)
    except (AttributeError, RuntimeError):
        return False
    return True


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    # PyTorch sends float32 products to MKL, which leaves AVX-512 unused on AMD. oneDNN uses it.
    if x.is_cpu and x.dtype == torch.float32 and has_onednn_linear():
        return _onednn_linear(x, weight, bias, relu)
    result = F.linear(x, weight, bias)
    return result.relu_() if relu else result


class _Layers(torch.autograd.Function):
    """All layers as one node of the graph. `parameters` alternates weights and biases."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.bfloat16)
    def forward(context: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        weights, inputs = parameters[::2], []
        for weight, bias in zip(weights, parameters[1::2], strict=True):
            inputs.append(x)
            x = _linear(x, weight, bias, relu=len(inputs) < len(weights))
        context.save_for_backward(*inputs, *weights)
        return x

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = context.saved_tensors, context.needs_input_grad
        depth = len(saved) // 2
        gradients: list[Tensor | None] = [None] * len(needed)
        for layer in reversed(range(depth)):
            x, weight = saved[layer], saved[depth + layer]
            if needed[1 + 2 * layer]:
                gradients[1 + 2 * layer : 3 + 2 * layer] = _linear(slope.T, x.T), slope.sum(0)
            if layer:
                slope = torch.ops.aten.threshold_backward(_linear(slope, weight.T), x, 0)
            elif needed[0]:
                gradients[0] = _linear(slope, weight.T)
        return tuple(gradients)


class Perceptron(nn.Module):
    """Glorot-uniform weights and zero biases, drawn from `stream`."""

    def __init__(self, widths: Sequence[int], stream: torch.Generator | None) -> None:
        super().__init__()
        self.tensors = nn.ParameterList()
        for inputs, outputs in pairwise(widths):
            weight = nn.init.xavier_uniform_(torch.empty(outputs, inputs), generator=stream)
            self.tensors.extend([weight, torch.zeros(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        return _Layers.apply(rows, *self.tensors.parameters()).view(*x.shape[:-1], -1)


def perceptron(
    in_features: int,
    num_classes: int,
    hidden: Sequence[int],
    weight_generator: torch.Generator | None = None,
) -> nn.Module:
    return Perceptron([in_features, *hidden, num_classes], weight_generator)


def plain_perceptron(in_features: int, num_classes: int, hidden: Sequence[int]) -> nn.Module:
    """The same network in torch's own layers, whose gradient Opacus can take for each record."""
    layers: list[nn.Module] = []
    tensors = list(Perceptron([in_features, *hidden, num_classes], None).tensors)
    for weight, bias in zip(tensors[::2], tensors[1::2], strict=True):
        linear = nn.Linear(weight.shape[1], weight.shape[0])
        linear.weight, linear.bias = weight, bias
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])
