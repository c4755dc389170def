"""A job's progress, as whole log lines."""

import logging
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

SECONDS_BETWEEN_LINES = 10
CLASSES_SHOWN = 30
log = logging.getLogger("perturblab")
T = TypeVar("T")
# The loops that are under way, so that work inside one says which of its rounds it belongs to.
_tracked: list["Meter"] = []


class Meter:
    """Logs how far some work has come, every now and then. A total of 0 is unknown."""

    def __init__(self, total: int, *, doing: str, unit: str = "it") -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._start = self._last = time.monotonic()
        self._doing = "".join(f"{outer.position}, " for outer in _tracked[-1:]) + doing

    @property
    def position(self) -> str:
        return f"{self._doing} {self._done + 1} of {self._total}"

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if (now := time.monotonic()) - self._last > SECONDS_BETWEEN_LINES:
            from tqdm import tqdm

            self._last, counts = now, (self._done, self._total, now - self._start)
            units: dict[str, Any] = {"unit": self._unit, "unit_scale": self._unit == "B"}
            line = tqdm.format_meter(*counts, ncols=0, prefix=self._doing, **units)
            log.info(line, extra={"is_progress": True})


def track(items: Collection[T], *, doing: str) -> Iterator[T]:
    meter = Meter(len(items), doing=doing)
    _tracked.append(meter)
    try:
        for item in items:
            yield item
            meter.advance()
    finally:
        _tracked.remove(meter)


def log_classes(names: Sequence[str], counts: Sequence[int], *, doing: str) -> None:
    """Shows what a reader took for classes. A long list is whole only in the job's log."""
    listed = [f"{name} ({count:,})" for name, count in zip(names, counts, strict=True) if count]
    shown = ", ".join(listed[:CLASSES_SHOWN])
    if len(listed) > CLASSES_SHOWN:
        shown += f", and {len(listed) - CLASSES_SHOWN} more in the log"
        log.debug("All classes: %s.", ", ".join(listed))
    log.info("Found %s %s in %d classes: %s.", f"{sum(counts):,}", doing, len(listed), shown)
