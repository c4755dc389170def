"""Shares the visible GPUs among local jobs, without importing torch."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product, takewhile
from pathlib import Path

from filelock import FileLock, Timeout


def visible() -> list[str]:
    """The devices that CUDA would offer, as values for CUDA_VISIBLE_DEVICES."""
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    present = [str(index) for index in range(("\n" + listing).count("\nGPU "))]
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    # CUDA reads the list up to its first invalid entry, which is how "-1" hides every device.
    entries = (entry.strip() for entry in chosen.split(","))
    return list(takewhile(lambda e: e in present or e.startswith(("GPU-", "MIG-")), entries))


@contextmanager
def slot(devices: list[str], per_device: int, folder: Path) -> Iterator[None]:
    """Waits for a place on a device, and hides the others. Idle devices are taken first."""
    while True:
        for place, device in product(range(per_device), devices):
            try:
                held = FileLock(folder / f"gpu-{device}-{place}").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                os.environ["CUDA_VISIBLE_DEVICES"] = device
                yield
                return
        time.sleep(0.2)
