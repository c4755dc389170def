"""A built-in network with fused blocks, which autograd takes as one operation each."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from pipeline_lib.hardware.devices import autocast
from pipeline_lib.models.fused import blocks
from pipeline_lib.models.fused.operations import from_torch, max_pool, to_torch
from pipeline_lib.models.fused.tape import Backward, Tape
from pipeline_lib.models.layers import Block, BuiltIn

OnTape = Callable[[Tape, Any, Tensor], tuple[Tensor, Backward]]


class _OneOperation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, run: OnTape, block: nn.Module, x: Tensor, *trained: Tensor) -> Tensor:
        tape = Tape(block, x)
        with torch.cuda.device_of(x):  # Triton launches on the current device.
            y, context.carry_back = run(tape, block, from_torch(x))
        context.tape, context.block, context.trained = tape, block, trained
        context.save_for_backward(x, *tape.kept)
        return to_torch(y)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        if (
            torch.is_grad_enabled()
        ):  # An attack wants second derivatives, which torch's layers have.
            x = context.saved_tensors[0]
            with autocast(x.device, x.dtype):
                y = context.block(x)
            return None, None, *torch.autograd.grad(y, x, slope, create_graph=True)
        at_x = context.carry_back(from_torch(slope))
        context.tape.finish()
        return None, None, to_torch(at_x), *map(context.tape.gradients.pop, context.trained)


class Fused(nn.Module):
    def __init__(self, run: OnTape, block: nn.Module) -> None:
        super().__init__()
        self.run, self.block = run, block

    def forward(self, x: Tensor) -> Tensor:
        trained = self.block.parameters() if self.training else ()
        return _OneOperation.apply(self.run, self.block, x, *trained)


class FusedExcited(nn.Module):
    """The gate stays with torch's layers."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block
        self.activation = Fused(blocks.activation, nn.Sequential(block.norm, nn.ReLU()))
        layers = nn.Sequential(block.first, nn.ReLU(), block.second)
        self.residual = Fused(blocks.two_convolutions, layers)

    def forward(self, x: Tensor) -> Tensor:
        active = self.activation(x)
        return self.block.excite(x, active, self.residual(active))


def _layers(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.Sequential):
        return [layer for child in module for layer in _layers(child)]
    return [module]


def _fused_layers(layers: list[nn.Module]) -> Iterator[nn.Module]:
    while layers:
        match layers:
            case [nn.BatchNorm2d() as norm, nn.ReLU() as relu, *layers]:
                yield Fused(blocks.activation, nn.Sequential(norm, relu))
            case [nn.MaxPool2d() as pool, *layers]:
                yield Fused(max_pool, pool)
            case [layer, *layers]:
                yield layer.fused() if isinstance(layer, Block) else layer


def fused(network: BuiltIn) -> nn.Module:
    """It shares the network's layers. In evaluation mode it gives no gradients of weights."""
    return nn.Sequential(*_fused_layers(_layers(network))).train(network.training)
