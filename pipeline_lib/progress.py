"""Progress as whole log lines, which stay readable when several jobs share a terminal."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

SECONDS_BETWEEN_LINES = 20
CLASSES_SHOWN = 30
log = logging.getLogger("perturblab")
T = TypeVar("T")


def track(items: Sequence[T], *, doing: str) -> Iterator[T]:
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last > SECONDS_BETWEEN_LINES:
            from tqdm import tqdm

            last = now
            log.info(tqdm.format_meter(done, len(items), now - start, ncols=0, prefix=doing))


def log_classes(names: Sequence[str], counts: Sequence[int], *, doing: str) -> None:
    """Shows what a reader took for classes. A long list is whole only in the job's log."""
    listed = [f"{name} ({count:,})" for name, count in zip(names, counts, strict=True)]
    shown = ", ".join(listed[:CLASSES_SHOWN])
    if len(listed) > CLASSES_SHOWN:
        shown += f", and {len(listed) - CLASSES_SHOWN} more in the log"
        log.debug("All classes: %s.", ", ".join(listed))
    log.info("Found %s %s in %d classes: %s.", f"{sum(counts):,}", doing, len(names), shown)
