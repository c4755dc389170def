"""Stops glibc from returning each freed tensor to the kernel, only to fault it in again."""

import ctypes
import mmap
import platform
from collections.abc import Iterable, Iterator
from pathlib import Path

# Inside a user's own process we ask for no more than glibc would settle on by itself.
LIBRARY_BYTES, JOB_BYTES = 2**25, 2**29
SLACK_BYTES = 2**27
TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3
_requests = {0}


def keep_freed_memory(largest_block: int = LIBRARY_BYTES) -> None:
    if largest_block > max(_requests) and platform.libc_ver()[0] == "glibc":
        _requests.add(largest_block)
        ctypes.CDLL(None).mallopt(MMAP_THRESHOLD, largest_block)
        ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2 * largest_block)


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def releasing(blocks: Iterable[slice]) -> Iterator[slice]:
    """Gives freed memory back whenever the process has grown well past what one block took.

    A small result that lands in the space of a block's tensors keeps the next block from reusing
    that space, so the process would otherwise grow with each block.
    """
    limit = 0
    for block in blocks:
        yield block
        if max(_requests):
            limit = limit or _resident_bytes() + SLACK_BYTES
            if _resident_bytes() > limit:
                ctypes.CDLL(None).malloc_trim(0)
