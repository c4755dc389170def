import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(not find_spec("triton"), reason="this build of torch comes without Triton")
def test_the_kernels_match_torch():
    """In a process of its own, since Triton decides on import whether it interprets kernels."""
    environment = os.environ | {"TRITON_INTERPRET": str(int(not torch.cuda.is_available()))}
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("fused_cases.py")]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
