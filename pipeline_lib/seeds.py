"""Independent random streams, named by what they are for."""

import hashlib


def derive(*parts: int | str) -> int:
    """A 63-bit seed that depends on `parts` alone."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1
