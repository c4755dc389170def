"""Independent random streams, named by what they are for."""

import hashlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def derive(*purpose: int | str) -> int:
    """A 63-bit seed that depends on `purpose` alone."""
    return int.from_bytes(hashlib.sha256(repr(purpose).encode()).digest()[:8]) >> 1


def stream(*purpose: int | str) -> "torch.Generator":
    """A CPU generator, so that its draws are the same whichever device uses them."""
    import torch

    return torch.Generator().manual_seed(derive(*purpose))
