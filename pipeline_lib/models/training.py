"""SGD with the data resident on the device and a whole batch of images augmented in one gather."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import autocast, true_float32
from pipeline_lib.hardware.replay import Replayed
from pipeline_lib.models.fusing import can_fuse, fused_twin
from pipeline_lib.models.inference import to_fastest_layout
from pipeline_lib.models.layers import restructure
from pipeline_lib.models.pixels import to_unit
from pipeline_lib.models.settings import Training
from pipeline_lib.progress import track
from pipeline_lib.seeds import derive


def crop_and_flip(padded: Tensor, index: Tensor, draws: Tensor, *, padding: int) -> Tensor:
    """Channels-last crops of `padded` (N, H, W, C). `draws` has rows of top, left and flip."""
    top, left, flip = draws.unsqueeze(2)
    height, width = (torch.arange(n - 2 * padding, device=index.device) for n in padded.shape[1:3])
    rows, columns = top + height, left + torch.where(flip.bool(), width.flip(0), width)
    return padded[index[:, None, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def learning_rate(settings: Training, step: int, steps: int) -> float:
    if settings.schedule == "constant":
        return settings.learning_rate
    position = (step + 0.5) / steps
    return settings.learning_rate * min(position / 0.2, (1 - position) / 0.8)


def _fails_channels_last(layer: nn.Module) -> bool:
    """With AVX2, oneDNN 3.12 writes past a buffer as it takes such a layer's weight gradient."""
    if not isinstance(layer, nn.Conv2d):
        return False
    is_narrow = layer.in_channels // layer.groups < 8
    return is_narrow and layer.kernel_size == (1, 1) and layer.stride != (1, 1)


class Trainer:
    """Trains `model`, which takes images in [0, 1] or rows, in place on the device of `pixels`.

    Each epoch is seeded on its own, so a run restored from `state()` equals an unbroken one.
    """

    @true_float32()
    def __init__(
        self,
        model: nn.Module,
        pixels: Tensor,
        labels: Tensor,
        *,
        settings: Training,
        seed: int,
        dtype: torch.dtype,
        compiled: bool = False,
    ) -> None:
        if len(pixels) < settings.batch_size:
            raise PerturblabError(f"{len(pixels)} training images do not fill one `batch_size`.")
        self.device, self.dtype, self.settings, self.seed = pixels.device, dtype, settings, seed
        self.model = model.to(self.device, non_blocking=pixels.is_cuda).eval()
        self.labels, self.epoch = labels, 0
        margins, self.inputs = [0, 0, *[settings.crop_padding] * 4], pixels
        if pixels.ndim == 4:
            self.inputs = F.pad(pixels.permute(0, 2, 3, 1), margins).contiguous()
        self.layout = torch.contiguous_format
        if pixels.is_cuda or not any(map(_fails_channels_last, model.modules())):
            self.layout = to_fastest_layout(model, to_unit(pixels[:2]))
        restructure(model)
        is_fused = compiled and can_fuse(model, self.device)
        self._trained = fused_twin(model) if is_fused else model
        # A recorded step reads its learning rate from the device.
        self._rate = torch.tensor(settings.learning_rate, device=self.device)
        self.optimiser = torch.optim.SGD(
            model.parameters(),
            self._rate,
            settings.momentum,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        self.loss: Callable[[Tensor, Tensor], Tensor] = self._loss
        if compiled and not is_fused:  # The mode replays both passes as CUDA graphs.
            self.loss = torch.compile(self._loss, mode="reduce-overhead")
        self._step = Replayed(self._descend) if is_fused else self._descend
        for parameter in model.parameters():  # The same as a first step, and always restorable.
            self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def _batch(self, index: Tensor, draws: Tensor) -> Tensor:
        if self.inputs.ndim != 4:
            return self.inputs[index]
        return crop_and_flip(self.inputs, index, draws, padding=self.settings.crop_padding)

    def _loss(self, pixels: Tensor, labels: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            logits = self._trained(to_unit(pixels).contiguous(memory_format=self.layout))
        if not isinstance(logits, Tensor):
            raise PerturblabError("In training it returns more than logits. Drop auxiliary heads.")
        return F.cross_entropy(logits.float(), labels)

    def _descend(self, index: Tensor, draws: Tensor) -> Tensor:
        loss = self.loss(self._batch(index, draws), self.labels[index])
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return loss.detach()

    @contextmanager
    def stepping(self) -> Iterator[Callable[[Tensor, Tensor], Tensor]]:
        """Gives the function that trains on the images of one index, and returns their loss."""
        self._trained.train()
        with true_float32():
            yield self._step
        self._trained.eval()

    def run_epoch(self) -> float:
        """Returns the mean loss."""
        settings, size = self.settings, self.settings.batch_size
        torch.manual_seed(derive(self.seed, "epoch", self.epoch))
        count, steps = len(self.labels), len(self.labels) // size
        order = torch.randperm(count).to(self.device)
        limits = (2 * settings.crop_padding + 1,) * 2 + (1 + settings.flip,)
        draws = torch.stack([torch.randint(limit, (count,)) for limit in limits]).to(self.device)
        total = torch.zeros((), device=self.device)
        with self.stepping() as descend:
            for step in track(range(steps), doing=f"epoch {self.epoch + 1} of {settings.epochs}"):
                part = slice(step * size, (step + 1) * size)
                done = self.epoch * steps + step
                self._rate.fill_(learning_rate(settings, done, settings.epochs * steps))
                total += descend(order[part], draws[:, part])
        self.epoch += 1
        if not nn.utils.get_total_norm([total, *self.model.parameters()], math.inf).isfinite():
            raise PerturblabError(f"It diverged in epoch {self.epoch}. Lower `learning_rate`.")
        return float(total) / steps

    def _tensors(self) -> dict[str, Tensor]:
        return {f"model.{name}": value for name, value in self.model.state_dict().items()} | {
            f"momentum.{name}": self.optimiser.state[parameter]["momentum_buffer"]
            for name, parameter in self.model.named_parameters()
        }

    def state(self) -> dict[str, Tensor]:
        counters = {"epoch": self.epoch, "loss_scale": self.scaler.get_scale()}
        return self._tensors() | {name: torch.tensor(value) for name, value in counters.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name])
        self.epoch = int(state["epoch"])
        if self.scaler.is_enabled() and state["loss_scale"] > 1:
            self.scaler = torch.amp.GradScaler(self.device.type, float(state["loss_scale"]))
