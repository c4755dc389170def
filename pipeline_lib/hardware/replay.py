"""Repeats a function's work on a GPU with one launch, as a CUDA graph."""

import gc
from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """`function` must launch the same kernels on every call, and never wait for the GPU.

    Each call overwrites the result of the last.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._graph = function, torch.cuda.CUDAGraph()
        self._arguments: list[Tensor] = []

    def _run_and_record(self, arguments: tuple[Tensor, ...]) -> Tensor:
        """Libraries set themselves up for a stream in their first call, which no graph can hold."""
        self._arguments = [argument.clone() for argument in arguments]
        usual, own = torch.cuda.current_stream(), torch.cuda.Stream()
        own.wait_stream(usual)
        with torch.cuda.stream(own):
            first = self._function(*self._arguments)
        gc.collect()  # An old graph that is destroyed during a recording would spoil it.
        with torch.cuda.graph(self._graph, stream=own):  # It waits for the GPU, and runs nothing.
            self._result = self._function(*self._arguments)
        return self._result.copy_(first)

    def __call__(self, *arguments: Tensor) -> Tensor:
        with torch.cuda.device_of(arguments[0]):
            if not self._arguments:
                return self._run_and_record(arguments)
            for recorded, given in zip(self._arguments, arguments, strict=True):
                recorded.copy_(given)
            self._graph.replay()
        return self._result
