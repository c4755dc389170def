"""Works on as many images at once as fit the device."""

import re
from collections.abc import Callable

import torch
from torch import Tensor

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.memory import keep_freed_memory
from pipeline_lib.progress import log, track

# Activations that stay in the processor's cache are faster than larger batches.
CPU_CHUNK_BYTES = 32 * 2**20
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


def chunk_for(device: torch.device, bytes_per_image: int) -> int:
    """On a GPU it leaves room for temporary values, and for the jobs that share the card."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        budget = min(free // 2, total // 4)
    else:
        budget = CPU_CHUNK_BYTES
    return max(budget // max(bytes_per_image, 1), 1)


class Chunks:
    """Their size is halved, for good, whenever memory runs out."""

    def __init__(self, size: int) -> None:
        self.size = size

    def _attempt(self, work: Callable[[slice], Tensor], part: slice) -> Tensor | None:
        try:
            return work(part)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if part.stop - part.start == 1:
                raise PerturblabError(f"One image does not fit in memory: {error}") from error
        torch.cuda.empty_cache()  # Only now has the error let go of the failed try's tensors.
        self.size = (part.stop - part.start) // 2
        log.info("Out of memory: going on in chunks of %d.", self.size)
        return None

    def join(self, work: Callable[[slice], Tensor], count: int, *, doing: str) -> Tensor:
        """The results of `work` on slices of `count` items."""
        keep_freed_memory()
        result, done = None, 0
        for stop in track([*range(self.size, count, self.size), count], doing=doing):
            while done < stop:
                part = slice(done, min(done + self.size, stop))
                if (values := self._attempt(work, part)) is None:
                    continue
                if result is None:
                    result = values.new_empty((count, *values.shape[1:]))
                result[part], done = values, part.stop
        if result is None:
            raise PerturblabError("There are no images.")
        return result
