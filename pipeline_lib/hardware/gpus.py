"""Finds the visible GPUs and shares them among local jobs, without importing torch."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

# How a local run tells its jobs which devices there are, and how many jobs each one takes.
PLACES_VARIABLE = "PERTURBLAB_GPUS"
SLURM_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")


def _choosing_variable() -> str:
    """ROCm reads CUDA's variable too, unless its own is set."""
    return "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"


def _chosen() -> list[str] | None:
    given = os.environ.get(_choosing_variable())
    return None if given is None else [entry.strip() for entry in given.split(",")]


def nvidia_smi(*arguments: str) -> str:
    """What it prints, or nothing where it is not installed."""
    if not shutil.which("nvidia-smi"):
        return ""
    done = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def listed() -> list[str]:
    """The devices that nvidia-smi lists and CUDA would offer, as values for CUDA_VISIBLE_DEVICES.

    A GPU that is cut into MIG slices counts as its slices.
    """
    listing, cards = nvidia_smi("-L"), dict[str, list[str]]()
    for index, card in enumerate(re.split(r"(?m)^GPU ", listing)[1:]):
        cards[str(index)] = re.findall(r"\(UUID: (MIG-[^)]+)\)", card) or [str(index)]
    if "version mismatch" in listing:  # The driver was updated, and the machine not restarted.
        cards["0"] = ["0"]
    found = []
    # CUDA reads the list up to its first invalid entry, which is how "-1" hides every device.
    for entry in cards if (chosen := _chosen()) is None else chosen:
        if not cards or not (entry in cards or entry.startswith(("GPU-", "MIG-"))):
            break
        found += cards.get(entry, [entry])
    return found


def first(count: int) -> list[str]:
    """Names for the devices that torch counts where nvidia-smi lists none."""
    return (_chosen() or [str(index) for index in range(count)])[:count]


def granted_by_slurm() -> bool:
    is_granted = any(os.environ.get(name) for name in SLURM_VARIABLES)
    return is_granted and os.environ.get("SLURM_GPUS_ON_NODE") != "0" and _chosen() != [""]


def hidden() -> dict[str, str]:
    """The environment in which a process sees no GPU."""
    return {_choosing_variable(): ""}


def offer(devices: list[str], per_device: int) -> None:
    """To the jobs that this process starts from now on."""
    os.environ[PLACES_VARIABLE] = json.dumps([devices, per_device])


def jobs_on_a_device() -> int:
    """How many may share this job's."""
    return json.loads(os.environ[PLACES_VARIABLE])[1] if PLACES_VARIABLE in os.environ else 1


@contextmanager
def place(folder: Path) -> Iterator[None]:
    """Waits for a place on an offered device, and hides the others. Idle devices go first."""
    if PLACES_VARIABLE not in os.environ:
        yield
        return
    devices, per_device = json.loads(os.environ[PLACES_VARIABLE])
    while True:
        for turn, (number, device) in product(range(per_device), enumerate(devices)):
            try:
                held = FileLock(folder / f"gpu-{number}-{turn}").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                os.environ[_choosing_variable()] = device
                yield
                return
        time.sleep(0.2)
