"""SGD with the data resident on the device and a whole batch of images augmented in one gather."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.devices import autocast, true_float32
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
        self.model, self.labels, self.epoch = model.to(self.device).eval(), labels, 0
        margins, self.inputs = [0, 0, *[settings.crop_padding] * 4], pixels
        if pixels.ndim == 4:
            self.inputs = F.pad(pixels.permute(0, 2, 3, 1), margins).contiguous()
        self.layout = torch.contiguous_format
        if pixels.is_cuda or not any(map(_fails_channels_last, model.modules())):
            self.layout = to_fastest_layout(model, to_unit(pixels[:2]))
        restructure(model, compiled)
        self.optimiser = torch.optim.SGD(
            model.parameters(),
            settings.learning_rate,
            settings.momentum,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        # "reduce-overhead" replays the forward and backward passes as CUDA graphs.
        self.loss = torch.compile(self._loss, mode="reduce-overhead") if compiled else self._loss
        for parameter in model.parameters():  # The same as a first step, and always restorable.
            self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def _batch(self, index: Tensor, draws: Tensor) -> Tensor:
        if self.inputs.ndim != 4:
            return self.inputs[index]
        return crop_and_flip(self.inputs, index, draws, padding=self.settings.crop_padding)

    def _loss(self, pixels: Tensor, labels: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            logits = self.model(to_unit(pixels).contiguous(memory_format=self.layout))
        if not isinstance(logits, Tensor):
            raise PerturblabError("In training it returns more than logits. Drop auxiliary heads.")
        return F.cross_entropy(logits.float(), labels)

    @true_float32()
    def run_epoch(self) -> float:
        """Returns the mean loss."""
        settings, size = self.settings, self.settings.batch_size
        torch.manual_seed(derive(self.seed, "epoch", self.epoch))
        count, steps = len(self.labels), len(self.labels) // size
        order = torch.randperm(count).to(self.device)
        limits = (2 * settings.crop_padding + 1,) * 2 + (1 + settings.flip,)
        draws = torch.stack([torch.randint(limit, (count,)) for limit in limits]).to(self.device)
        total = torch.zeros((), device=self.device)
        self.model.train()
        for step in track(range(steps), doing=f"epoch {self.epoch + 1} of {settings.epochs}"):
            part = slice(step * size, (step + 1) * size)
            batch = self._batch(order[part], draws[:, part])
            rate = learning_rate(settings, self.epoch * steps + step, settings.epochs * steps)
            self.optimiser.param_groups[0]["lr"] = rate
            loss = self.loss(batch, self.labels[order[part]])
            total += loss.detach()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimiser)
            self.scaler.update()
            self.optimiser.zero_grad()
        self.model.eval()
        self.epoch += 1
        if not all(tensor.isfinite().all() for tensor in (total, *self.model.parameters())):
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
