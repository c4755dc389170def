"""Progress as whole log lines, which stay readable when several jobs share a terminal."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 20
log = logging.getLogger("perturblab")
T = TypeVar("T")


def track(items: Sequence[T], what: str) -> Iterator[T]:
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last > SECONDS_BETWEEN_LINES:
            last = now
            log.info(tqdm.format_meter(done, len(items), now - start, ncols=0, prefix=what))
