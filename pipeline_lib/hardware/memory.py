"""Stops glibc from returning each freed tensor to the kernel, only to fault it in again."""

import ctypes
import platform

# Inside a user's own process we ask for no more than glibc would settle on by itself.
LIBRARY_BYTES, JOB_BYTES = 2**25, 2**29
TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3
_requests = {0}


def keep_freed_memory(largest_block: int = LIBRARY_BYTES) -> None:
    if largest_block > max(_requests) and platform.libc_ver()[0] == "glibc":
        _requests.add(largest_block)
        ctypes.CDLL(None).mallopt(MMAP_THRESHOLD, largest_block)
        ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2 * largest_block)
