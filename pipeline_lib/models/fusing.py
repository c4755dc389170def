"""Whether a model runs through the kernels in `fused/`, which only then are imported."""

import copy
from functools import cache

import torch
from torch import nn

from pipeline_lib.hardware.compiling import check_build_tools, first_lines
from pipeline_lib.models.layers import BuiltIn
from pipeline_lib.progress import log

OLDEST_FOR_TRITON = (8, 0)


@cache
def runs_kernels(device: torch.device) -> bool:
    is_nvidia = device.type == "cuda" and not torch.version.hip
    if not is_nvidia or torch.cuda.get_device_capability(device) < OLDEST_FOR_TRITON:
        return False
    try:
        check_build_tools()
        from pipeline_lib.models.fused.network import fused

        fused(BuiltIn(nn.MaxPool2d(3, 1, 1)))(torch.ones(1, 16, 4, 4, device=device))
    except Exception as error:  # Each tool on the way has errors of its own.
        log.warning("Going on without fused kernels, which is slower. %s", first_lines(error))
        return False
    return True


def _built_in(model: nn.Module) -> list[BuiltIn]:
    """For DP-SGD a network gets group norms, which have no kernel."""
    if any(isinstance(layer, nn.GroupNorm) for layer in model.modules()):
        return []
    return [module for module in model.modules() if isinstance(module, BuiltIn)]


def can_fuse(model: nn.Module, device: torch.device) -> bool:
    return bool(_built_in(model)) and runs_kernels(device)


def fused_twin(model: nn.Module) -> nn.Module:
    """The same function of the same parameters and buffers."""
    from pipeline_lib.models.fused.network import fused

    shared: dict[int, object] = {id(each): each for each in [*model.parameters(), *model.buffers()]}
    return copy.deepcopy(model, shared | {id(each): fused(each) for each in _built_in(model)})
