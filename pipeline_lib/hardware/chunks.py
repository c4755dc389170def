"""Works on as many images at once as fit the device."""

import math
import mmap
import re
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware import cores, gpus
from pipeline_lib.hardware.memory import keep_freed_memory
from pipeline_lib.progress import Meter, log

Work = Callable[[slice], Tensor]
# Long enough to earn back a fork, and short enough to give a core back soon.
SECONDS_A_TURN = 2
# Activations that stay in the processor's cache are faster than larger batches.
CPU_CHUNK_BYTES = 32 * 2**20
# But each chunk reads the weights anew, so it is some times their size, within a limit.
CHUNK_TO_WEIGHTS, MOST_CPU_CHUNK_BYTES = 5, 256 * 2**20
# cuBLAS and cuDNN allocate behind torch's back, and have their own words for failing to.
OUT_OF_MEMORY = (
    "out of memory",
    "allocate memory",
    "alloc(ation)?_failed",
    "(blas|dnn)_status_not_initialized",
    "find an engine",
    "valid cudnn algorithm",
)


def is_out_of_memory(error: Exception) -> bool:
    is_said = any(re.search(words, str(error), re.IGNORECASE) for words in OUT_OF_MEMORY)
    return is_said or isinstance(error, torch.OutOfMemoryError | MemoryError)


def chunk_for(device: torch.device, bytes_per_image: int, weight_bytes: int = 0) -> int:
    """On a GPU it leaves room for temporary values, and for the jobs that share the card."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        budget = min(free // 2, total // max(2 * gpus.jobs_on_a_device(), 4))
    else:
        budget = min(max(CPU_CHUNK_BYTES, CHUNK_TO_WEIGHTS * weight_bytes), MOST_CPU_CHUNK_BYTES)
    return max(budget // max(bytes_per_image, 1), 1)


def _shared_with_forks(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize)
    return torch.frombuffer(memory, dtype=dtype).view(shape)


class Chunks:
    """Their size is halved, for good, whenever memory runs out."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.size = size
        # A pool of threads does not survive a fork.
        is_forkable = device.type == "cpu" and torch.get_num_threads() == 1
        self._may_fork = is_forkable and cores.is_local_job()

    def _next(self, work: Work, start: int, stop: int) -> Tensor:
        """The result for one chunk from `start`."""
        while True:
            size = min(self.size, stop - start)
            try:
                return work(slice(start, start + size))
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if size == 1:
                    raise PerturblabError(f"One image does not fit in memory: {error}") from error
            torch.cuda.empty_cache()  # Only now has the error let go of the failed try's tensors.
            self.size = size // 2
            log.info("Out of memory: going on in chunks of %d.", self.size)

    def _fill(self, result: Tensor, work: Work, start: int, stop: int) -> None:
        while start < stop:
            values = self._next(work, start, stop)
            result[start : start + len(values)] = values
            start += len(values)

    def _turn(self, start: int, count: int, seconds_a_chunk: float) -> list[tuple[int, int]]:
        """What each core that this job may use does next. Each gets whole chunks."""
        left = math.ceil((count - start) / self.size)
        is_worth_it = self._may_fork and left * seconds_a_chunk > SECONDS_A_TURN / 2
        workers = min(cores.share(), left) if is_worth_it else 1
        each = min(math.ceil(SECONDS_A_TURN / seconds_a_chunk), math.ceil(left / workers))
        starts = range(start, count, each * self.size)[:workers]
        return [(first, min(first + starts.step, count)) for first in starts]

    def join(self, work: Work, count: int, *, doing: str) -> Tensor:
        """The results of `work` on slices of `count` items."""
        if not count:
            raise PerturblabError("There are no images.")
        keep_freed_memory()
        meter, began = Meter(count, doing=doing), time.perf_counter()
        first = self._next(work, 0, count)
        seconds, done, shape = time.perf_counter() - began, len(first), (count, *first.shape[1:])
        is_shared = self._may_fork and done < count
        result = _shared_with_forks(shape, first.dtype) if is_shared else first.new_empty(shape)
        result[:done] = first
        meter.advance(done)
        while done < count:
            spans = self._turn(done, count, seconds)
            cores.side_by_side([partial(self._fill, result, work, *span) for span in spans])
            meter.advance(spans[-1][1] - done)
            done = spans[-1][1]
        return result
