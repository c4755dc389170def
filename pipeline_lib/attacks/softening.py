"""Backward passes that depend less on one network's particulars. The logits stay as they are."""

import operator
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

ADDITIONS, RELUS = (operator.add, operator.iadd, torch.add), (F.relu, torch.relu)


class _SoftRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, sharpness: float) -> Tensor:
        context.save_for_backward(x)
        context.sharpness = sharpness
        return x.relu()

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:
        (x,) = context.saved_tensors
        return torch.ops.aten.softplus_backward(slope, x, context.sharpness, 20), None


class _Damped(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, share: float) -> Tensor:
        context.share = share
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:
        return slope * context.share, None


def soft_relu(x: Tensor, sharpness: float) -> Tensor:
    return _SoftRelu.apply(x, sharpness)


def damped(x: Any, share: float) -> Any:
    """A graph also adds sizes, which are no tensors."""
    return _Damped.apply(x, share) if isinstance(x, Tensor) else x


def _damp_branches(graph: fx.Graph, share: float) -> None:
    """Of two paths from the images that are added, the longer is the residual branch."""
    depth: dict[fx.Node, int] = {}
    for node in list(graph.nodes):
        sources = sorted(
            (each for each in node.all_input_nodes if each in depth), key=depth.__getitem__
        )
        if node.op == "placeholder" or sources:
            depth[node] = 1 + (depth[sources[-1]] if sources else 0)
        if node.target in ADDITIONS and len({depth[each] for each in sources}) == 2:
            with graph.inserting_before(node):
                node.replace_input_with(
                    sources[1], graph.call_function(damped, (sources[1], share))
                )


def softened(model: nn.Module, *, sharpness: float, branches: float) -> nn.Module:
    """A model that could not be traced stays as it is."""
    if not isinstance(model, fx.GraphModule):
        return model
    for node in model.graph.nodes:
        layer = model.get_submodule(node.target) if node.op == "call_module" else None
        # A ReLU whose result is unused works in place, for later readers of its input.
        if (type(layer) is nn.ReLU or node.target in RELUS) and node.users and sharpness:
            node.args, node.kwargs = (node.all_input_nodes[0], sharpness), {}
            node.op, node.target = "call_function", soft_relu
    if branches != 1:
        _damp_branches(model.graph, branches)
    model.recompile()
    return model
