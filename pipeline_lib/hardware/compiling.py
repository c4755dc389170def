"""Whether torch.compile works on this machine."""

import os
import shutil
import sysconfig
from pathlib import Path

import torch

from pipeline_lib.errors import PerturblabError


def check_compiler(device: torch.device) -> None:
    """Triton builds a small C module against Python's headers before it runs any kernel."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        raise PerturblabError("There is no C compiler: install gcc, or set CC.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise PerturblabError("Python.h is missing: install Python's headers, such as python3-dev.")
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device)).cpu()
    except Exception as error:  # Each tool on the way has errors of its own.
        cause = str(error).strip().splitlines()[:2]
        raise PerturblabError(f"torch.compile fails: {' '.join(cause)}") from error
