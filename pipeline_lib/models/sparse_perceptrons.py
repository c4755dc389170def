"""Perceptrons that skip the units that are off for every record of a batch.

Such a unit passes on nothing and gets no gradient, so the result is that of the whole network.
Adam at the slides' rate switches most units off within a few epochs.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class _Layer:
    """What one layer used of one network. Values are (units, records)."""

    inputs: Tensor
    columns: Tensor
    """The positions of `inputs` among the units of the layer before."""
    weight: Tensor
    """Those columns of its weights."""


def _forward(x: Tensor, parameters: list[Tensor]) -> tuple[Tensor, list[_Layer]]:
    values, live, layers = x.T, torch.arange(x.shape[1]), list[_Layer]()
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        if layers:
            live = values.amax(1).relu_().nonzero()[:, 0]
            values, weight = values.index_select(0, live).relu_(), weight.index_select(1, live)
        layers.append(_Layer(inputs=values, columns=live, weight=weight))
        values = torch.addmm(bias[:, None], weight, values)
    return values.T, layers


def _backward(slope: Tensor, layers: list[_Layer], gradients: list[Tensor]) -> Tensor:
    """Fills `gradients`, which are zero or absent, and returns the gradient at the input."""
    slope, rows = slope.T, torch.arange(slope.shape[1])
    for position, layer in reversed(list(enumerate(layers))):
        if gradients:
            gradients[2 * position].index_put_(
                (rows[:, None], layer.columns), slope @ layer.inputs.T
            )
            gradients[2 * position + 1].index_copy_(0, rows, slope.sum(1))
        slope, rows = layer.weight.index_select(0, rows).T @ slope, layer.columns
        if position:
            slope = torch.ops.aten.threshold_backward(slope, layer.inputs, 0)
    return slope.T


def _by_network(stacked: list[Tensor], count: int) -> list[list[Tensor]]:
    unstacked = [tensor.unbind() for tensor in stacked]
    return [[tensors[network] for tensors in unstacked] for network in range(count)]


class _Networks(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        passes = map(_forward, x, _by_network(list(parameters), len(x)))
        outputs, context.layers = zip(*passes, strict=True)
        context.save_for_backward(*parameters)
        return torch.stack(outputs)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        parameters, learns = context.saved_tensors, context.needs_input_grad[1]
        gradients = [torch.zeros_like(parameter) for parameter in parameters if learns]
        at_input = list(map(_backward, slope, context.layers, _by_network(gradients, len(slope))))
        absent = [] if learns else [None] * len(parameters)
        return (torch.stack(at_input), *gradients, *absent)


class SparsePerceptrons(nn.Module):
    """So many copies of a `Perceptron`, each with parameters and inputs of its own."""

    def __init__(self, perceptron: nn.Module, copies: int) -> None:
        super().__init__()
        self.tensors = nn.ParameterList(
            torch.stack([tensor.detach()] * copies) for tensor in perceptron.parameters()
        )

    def forward(self, x: Tensor) -> Tensor:
        """From (copies, ..., inputs) to (copies, ..., outputs)."""
        outputs = _Networks.apply(x.flatten(1, -2), *self.tensors.parameters())
        return outputs.view(*x.shape[:-1], -1)
