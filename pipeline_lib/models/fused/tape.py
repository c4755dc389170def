"""What one pass through a block shares among its operations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn

# From the slope at an operation's output to the slope at its input.
Backward = Callable[..., Tensor]
# Four means of the maps that it reads, and three gradients with that of a convolution's bias.
SUMS_A_CHANNEL = 7


@cache
def _second_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class Tape:
    """Maps on a tape are (images, height, width, channels)."""

    def __init__(self, block: nn.Module, x: Tensor) -> None:
        self.training, self._device = block.training, x.device
        self.gradients: dict[Tensor, Tensor] = {}
        self.kept: list[Tensor] = []
        """The activations that the backward pass reads."""
        self._weights: dict[nn.Module, Tensor] = {}
        self._in_use: list[Tensor] = []
        if self.training:
            self._prepare(list(block.modules()), x)

    def _prepare(self, layers: list[nn.Module], x: Tensor) -> None:
        """One launch for all the zeros and one for all the casts, since a block has dozens."""
        channels = sum(each.num_features for each in layers if isinstance(each, nn.BatchNorm2d))
        self._zeros = x.new_zeros(SUMS_A_CHANNEL * channels, dtype=torch.float32)
        if convs := [each for each in layers if isinstance(each, nn.Conv2d)]:
            self._weights = {conv: torch.empty_like(conv.weight, dtype=x.dtype) for conv in convs}
            torch._foreach_copy_(list(self._weights.values()), [conv.weight for conv in convs])

    def weight(self, conv: nn.Conv2d) -> Tensor:
        """In the type of the maps. A frozen model's has that type already."""
        return self._weights.get(conv, conv.weight)

    def zeros(self, rows: int, width: int) -> Tensor:
        taken, self._zeros = self._zeros[: rows * width], self._zeros[rows * width :]
        return taken.view(rows, width)

    @contextmanager
    def beside(self, *inputs: Tensor) -> Iterator[None]:
        """For work that nothing reads before `finish`. It fills the GPU between small kernels."""
        if self._device.type != "cuda":
            yield
            return
        self._in_use += inputs  # Or their memory would be given out again meanwhile.
        _second_stream(self._device).wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(_second_stream(self._device)):
            yield

    def finish(self) -> None:
        if self._in_use:
            torch.cuda.current_stream(self._device).wait_stream(_second_stream(self._device))
            self._in_use = []
