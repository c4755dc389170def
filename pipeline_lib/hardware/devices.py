"""What the hardware is good at, and working in chunks that fit it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.memory import keep_freed_memory
from pipeline_lib.progress import log, track
from pipeline_lib.settings import Precision

# Activations that stay in the processor's cache are faster than larger batches.
CPU_CHUNK_BYTES = 32 * 2**20
GPU_CHUNK_BYTES = 4 * 2**30


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def compute_type(device: torch.device, precision: Precision) -> torch.dtype:
    """A 16-bit type where the hardware computes in it natively."""
    if precision == "auto" and device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if precision == "auto" and device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)


@contextmanager
def one_thread() -> Iterator[None]:
    """For tiny products. A second thread gains nothing, and stalls them if its core is taken."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def chunk_for(device: torch.device, bytes_per_image: int) -> int:
    if device.type == "cuda":
        budget = min(torch.cuda.mem_get_info(device)[0] // 3, GPU_CHUNK_BYTES)
    else:
        budget = CPU_CHUNK_BYTES
    return max(budget // max(bytes_per_image, 1), 1)


def in_chunks(work: Callable[[slice], Tensor], count: int, chunk: int, *, doing: str) -> Tensor:
    """Joins `work` over slices of `count` items. Halves the chunk whenever memory runs out."""
    keep_freed_memory()
    result, done = None, 0
    for stop in track([*range(chunk, count, chunk), count], doing=doing):
        while done < stop:
            part = slice(done, min(done + chunk, stop))
            try:
                values = work(part)
            except torch.OutOfMemoryError as error:
                if chunk == 1:
                    raise PerturblabError("One image does not fit the GPU's memory.") from error
                chunk //= 2
                log.info("Out of memory: going on in chunks of %d.", chunk)
                continue
            if result is None:
                result = values.new_empty((count, *values.shape[1:]))
            result[part], done = values, part.stop
    if result is None:
        raise PerturblabError("There are no images.")
    return result
