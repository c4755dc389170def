"""Whether Triton and torch.compile work on this machine."""

import os
import shutil
import sysconfig
from pathlib import Path

import torch

from pipeline_lib.errors import PerturblabError


def first_lines(error: Exception) -> str:
    return " ".join(str(error).strip().splitlines()[:2])


def check_build_tools() -> None:
    """Triton builds a small C module against Python's headers before it runs any kernel."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        raise PerturblabError("There is no C compiler: install gcc, or set CC.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise PerturblabError("Python.h is missing: install Python's headers, such as python3-dev.")


def check_compiler(device: torch.device) -> None:
    check_build_tools()
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device)).cpu()
    except Exception as error:  # Each tool on the way has errors of its own.
        raise PerturblabError(f"torch.compile fails: {first_lines(error)}") from error
