"""The number types and threads that a device computes with."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from pipeline_lib.settings import Precision

CPU = torch.device("cpu")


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
def true_float32() -> Iterator[None]:
    """From Ampere on, cuDNN keeps only 10 bits of a float32 unless it is told otherwise.

    torch has an older and a newer set of switches for that, and refuses to read either while they
    disagree. So both are set, and both put back.
    """
    backends: Any = torch.backends
    newer = [backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul]
    with ExitStack() as undo:
        for switch in newer:
            undo.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
        cudnn_allowed, of_products = True, "highest"
        with suppress(RuntimeError):
            cudnn_allowed = backends.cudnn.allow_tf32
        with suppress(RuntimeError):
            of_products = torch.get_float32_matmul_precision()
        undo.callback(setattr, backends.cudnn, "allow_tf32", cudnn_allowed)
        undo.callback(torch.set_float32_matmul_precision, of_products)

        backends.cudnn.allow_tf32 = False
        torch.set_float32_matmul_precision("highest")
        for switch in newer:
            switch.fp32_precision = "ieee"
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For tiny products. A second thread gains nothing, and stalls them if its core is taken."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
