"""Whether torch can compute on the GPUs that are there, and if not, what to do about it."""

import os
import warnings

import torch
from torch.nn import functional as F

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware import gpus
from pipeline_lib.hardware.chunks import is_out_of_memory
from pipeline_lib.settings import Device

INSTALL = "from https://pytorch.org/get-started"


def _why_a_gpu_is_expected(setting: Device) -> str | None:
    if gpus.listed():
        return "nvidia-smi finds a GPU"
    if gpus.granted_by_slurm():
        return "SLURM gave this job a GPU"
    if setting == "cuda" or gpus.PLACES_VARIABLE in os.environ:
        return "This run asks for a GPU"
    return None


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0].rstrip(".")


def _unusable(expected: str, cause: str) -> PerturblabError:
    return PerturblabError(
        f"{expected}, but torch {torch.__version__} cannot use it. {cause} "
        "To run on the CPU instead, set `compute.device: cpu`."
    )


def _why_none_is_available(said: list[warnings.WarningMessage]) -> str:
    if not (torch.version.cuda or torch.version.hip):
        return f"This wheel is built without CUDA: install one with CUDA, {INSTALL}."
    built_for = f"CUDA {torch.version.cuda}" if torch.version.cuda else f"ROCm {torch.version.hip}"
    driver = gpus.nvidia_smi("--query-gpu=driver_version", "--format=csv,noheader")
    return (
        "".join(f"It says: {_first_line(warning.message)}. " for warning in said[:1])
        + f"This wheel is built for {built_for}, and the driver reports: "
        f"{_first_line(driver) or 'nothing'}. Update the driver and restart, or install a wheel "
        f"for the driver's version of CUDA, {INSTALL}."
    )


def _check_card(index: int) -> None:
    """A card that is too old or too new for the wheel fails only at its first kernel."""
    try:
        x = torch.ones(1, 1, 4, 4, device=torch.device("cuda", index))
        float((F.conv2d(x, x) + x @ x).sum())
    except RuntimeError as error:
        if is_out_of_memory(error) or "busy" in str(error):
            remedy = "Another program is using the card: wait for it"
        else:
            kernels = ", ".join(torch.cuda.get_arch_list())
            remedy = f"This wheel holds kernels for {kernels}: install one for the card, {INSTALL}"
        cause = f"It says: {_first_line(error)}. {remedy}, or hide it with CUDA_VISIBLE_DEVICES."
        raise _unusable(f"CUDA offers the GPU {index}", cause) from error


def count_usable_gpus(setting: Device) -> int:
    """It is an error if the machine has, or the setting asks for, a GPU that torch cannot use."""
    if setting == "cpu":
        return 0
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
    if not is_available:
        if expected := _why_a_gpu_is_expected(setting):
            raise _unusable(expected, _why_none_is_available(said))
        return 0
    count = max(torch.cuda.device_count(), 1)
    for index in range(count):
        _check_card(index)
    return count
