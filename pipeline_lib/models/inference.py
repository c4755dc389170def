"""Copies of a model that are fast to evaluate and to differentiate at the input."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from pipeline_lib.hardware.chunks import Chunks, chunk_for
from pipeline_lib.hardware.devices import autocast, true_float32
from pipeline_lib.models.layers import join_channels

FEWEST_IMAGES_TO_SPREAD = 32


def to_fastest_layout(model: Any, probe: Tensor) -> torch.memory_format:
    """Channels-last, unless the network flattens with `view`. `model` is in evaluation mode."""
    try:
        with torch.no_grad():
            model.to(memory_format=torch.channels_last)
            model(probe.contiguous(memory_format=torch.channels_last))
    except RuntimeError:
        model.to(memory_format=torch.contiguous_format)
        return torch.contiguous_format
    return torch.channels_last


class ScaleAndShift(nn.Module):
    """A frozen batch norm with no convolution to fold into. Its backward pass is one product."""

    scale: Tensor
    shift: Tensor

    def __init__(self, norm: Any) -> None:
        super().__init__()
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.register_buffer("scale", scale.view(-1, 1, 1))
        self.register_buffer("shift", (norm.bias - scale * norm.running_mean).view(-1, 1, 1))
        self._spread: dict[object, tuple[Tensor, Tensor]] = {}

    def _like(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Repeated over the pixels, since a CPU does not vectorise over a few channels."""
        if (kind := (image.shape, image.dtype)) not in self._spread:
            scale, shift = (torch.empty_like(image).copy_(v) for v in (self.scale, self.shift))
            self._spread = {kind: (scale, shift)}
        return self._spread[kind]

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and len(x) >= FEWEST_IMAGES_TO_SPREAD:
            scale, shift = self._like(x[:1])
        else:
            scale, shift = self.scale.to(x.dtype), self.shift.to(x.dtype)
        return torch.addcmul(shift, x, scale)


def _without_norms(model: nn.Module) -> nn.Module:
    """The result shares the layers that it does not replace."""
    tracer = torch.fx.Tracer(autowrap_functions=(join_channels,))
    traced = torch.fx.GraphModule(model, tracer.trace(model))
    folded = fuse(traced, inplace=True, no_trace=True).eval().requires_grad_(False)
    for name, module in list(folded.named_modules()):
        if type(module) is nn.BatchNorm2d and module.affine and module.track_running_stats:
            folded.set_submodule(name, ScaleAndShift(module))
    return folded


class InferenceModel:
    """`model` with its norms folded, in channels-last and in `dtype`, on the device of `probe`.

    Users' models can defeat tracing or folding, so the fast form is kept only if it gives the
    plain form's logits on `probe`. The model itself is left as it was.
    """

    @true_float32()
    def __init__(self, model: nn.Module, probe: Tensor, dtype: torch.dtype = torch.float32) -> None:
        self.dtype, self.layout = torch.float32, torch.contiguous_format
        self.model = copy.deepcopy(model).to(probe.device, torch.float32)
        self.model.eval().requires_grad_(False)
        expected = self(probe)
        self.classes = expected.shape[-1]
        with suppress(Exception):  # Tracing runs arbitrary code, which fails in arbitrary ways.
            folded = _without_norms(self.model)
            if (folded(probe) - expected).abs().max() <= 1e-2 * expected.abs().max():
                self.model = folded
        self.layout, self.dtype = to_fastest_layout(self.model, probe), dtype
        for module in self.model.modules():
            if type(module) is nn.Conv2d:  # Cast once, or autocast would on every call.
                module.to(dtype)

    def __call__(self, images: Tensor) -> Tensor:
        with autocast(images.device, self.dtype):
            return self.model(images.contiguous(memory_format=self.layout)).float()

    def rewritten(self, rewrite: Any, **options: float) -> "InferenceModel":
        """With `rewrite(model, **options)` in place of a copy of the model."""
        twin = copy.copy(self)
        twin.model = rewrite(copy.deepcopy(self.model), **options)
        return twin

    @property
    def weight_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.model.parameters())

    @true_float32()
    def bytes_per_image(self, probe: Tensor) -> int:
        """The activations that a backward pass keeps."""
        weights = {tensor.data_ptr() for tensor in self.model.parameters()}
        kept: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if tensor.data_ptr() not in weights:
                kept[tensor.data_ptr()] = tensor.numel() * tensor.element_size()
            return tensor.detach()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda t: t):
            self(probe.clone().requires_grad_())
        return sum(kept.values()) // len(probe)


class Predictor:
    """Predicted classes, in float32: 16-bit rounding alone would change some of them."""

    def __init__(self, models: Iterable[nn.Module], probe: Tensor, device: torch.device) -> None:
        probe = probe[:2].to(device, torch.float32)
        self.models, self.device = [InferenceModel(model, probe) for model in models], device
        largest = max(model.bytes_per_image(probe) for model in self.models)
        weights = max(model.weight_bytes for model in self.models)
        self.chunks = Chunks(chunk_for(device, largest, weights), device)

    @torch.no_grad()
    @true_float32()
    def __call__(self, images: Tensor) -> Tensor:
        """(models, images), on the CPU."""

        def work(part: slice) -> Tensor:
            batch = images[part].to(self.device, torch.float32)
            return torch.stack([model(batch).argmax(1) for model in self.models], 1).cpu()

        return self.chunks.join(work, len(images), doing="predictions").T
