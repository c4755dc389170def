"""Feature maps that batch norms read. Their statistics are taken once, however many norms do."""

from dataclasses import dataclass
from typing import Any

import triton
from torch import Tensor, nn

from pipeline_lib.models.fused import norm_kernels
from pipeline_lib.models.fused.tape import Tape

ROWS, COLUMNS, PROGRAMS = 32, 64, 1024


def _matrix(maps: Tensor) -> tuple[Tensor, int]:
    """With the distance between two pixels."""
    return maps, maps.view(-1, maps.shape[-1]).stride(0)


def _parameters(norm: nn.BatchNorm2d, offset: Tensor | None) -> tuple[Any, ...]:
    return norm.weight, norm.bias, norm.running_mean, norm.running_var, offset, norm.eps


@dataclass(frozen=True)
class Maps:
    """An `offset` below is the bias of the convolution that made them, which they come without."""

    tape: Tape
    values: Tensor
    means: Tensor | None

    @classmethod
    def of(cls, tape: Tape, values: Tensor) -> "Maps":
        tape.kept.append(values)
        return cls(tape, values, tape.zeros(4, values.shape[-1]) if tape.training else None)

    def __getitem__(self, channels: slice) -> "Maps":
        means = None if self.means is None else self.means[:, channels]
        return Maps(self.tape, self.values[..., channels], means)

    def _launch(self, kernel: Any, *arguments: Any, **flags: bool) -> None:
        width = self.values.shape[-1]
        count, across = self.values.numel() // width, triton.cdiv(width, COLUMNS)
        down = min(triton.cdiv(count, ROWS), triton.cdiv(PROGRAMS, across))
        means = (None, 0) if self.means is None else _matrix(self.means)
        kernel[across, down](
            *_matrix(self.values),
            *means,
            *arguments,
            count,
            width,
            **flags,
            ROWS=ROWS,
            COLUMNS=COLUMNS,
        )

    def measured(self) -> "Maps":
        if self.tape.training:
            self._launch(norm_kernels.measure)
        return self

    def activate(
        self,
        norm: nn.BatchNorm2d,
        *,
        offset: Tensor | None = None,
        relu: bool = True,
        plus: Tensor | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        """`relu(norm(values) + plus)`"""
        out = self.values.new_empty(self.values.shape) if out is None else out
        self._launch(
            norm_kernels.activate,
            *_parameters(norm, offset),
            norm.num_batches_tracked,
            norm.momentum,
            plus,
            *_matrix(out),
            RELU=relu,
        )
        return out

    def carry_back(
        self,
        norm: nn.BatchNorm2d,
        slope: Tensor,
        *,
        offset: Tensor | None = None,
        relu: bool = True,
        out: Tensor | None = None,
        add: bool = False,
    ) -> Tensor:
        """The norm's part of the slope at the values. The sum of all parts goes to `finished`."""
        out = self.values.new_empty(self.values.shape) if out is None else out
        gradients = None
        if self.tape.training:
            gradients = self.tape.zeros(3, norm.num_features)
            self.tape.gradients |= {norm.weight: gradients[0], norm.bias: gradients[1]}
            if offset is not None:  # The batch's mean takes it away again, so its gradient is 0.
                self.tape.gradients[offset] = gradients[2]
        self._launch(
            norm_kernels.carry_back,
            *_parameters(norm, offset),
            *_matrix(slope),
            gradients,
            *_matrix(out),
            RELU=relu,
            ADD=add,
        )
        return out

    def finished(self, slope: Tensor, eps: float) -> Tensor:
        """The whole slope at the values, contiguous. `slope` is used up."""
        if not self.tape.training:
            return slope.contiguous()
        out = slope if slope.is_contiguous() else slope.new_empty(slope.shape)
        self._launch(norm_kernels.centre, eps, *_matrix(slope), out)
        return out
