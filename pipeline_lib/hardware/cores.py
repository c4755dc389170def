"""Lets the jobs of a local run take the cores that no other job is using."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

CORES_VARIABLE = "PERTURBLAB_CORES"
SECONDS_BETWEEN_LOOKS = 1


def usable(given: float = math.inf) -> int:
    """Of the cores that a run was given, those that this process may run on."""
    return int(min(given, len(os.sched_getaffinity(0))))


def offer(cores: int) -> None:
    """To the jobs that this process starts from now on."""
    os.environ[CORES_VARIABLE] = str(usable(cores))


def reserved() -> int:
    """The threads that Snakemake gave this job."""
    return int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0] or 1)


def _is_held(path: Path) -> bool:
    with suppress(Timeout), FileLock(path, blocking=False):
        return False
    return True


class Share:
    """A job holds a lock for each thread that it was given. So each sees how many are taken."""

    def __init__(self, folder: Path, own: int, cores: int) -> None:
        self._folder, self._own, self._cores = folder, own, cores
        self._last_look, self._seen, self._threads = time.monotonic(), own, own

    def threads(self) -> int:
        """More than its own only after two looks, since one job ends before the next starts."""
        if time.monotonic() - self._last_look >= SECONDS_BETWEEN_LOOKS:
            taken = sum(map(_is_held, self._folder.glob("core-*")))
            due = max(self._own * self._cores // max(taken, self._own), self._own)
            self._threads, self._seen = min(due, self._seen), due
            self._last_look = time.monotonic()
        return self._threads


_shares: list[Share] = []


@contextmanager
def taking(folder: Path) -> Iterator[None]:
    """For as long as a job runs. Outside a local run it does nothing."""
    with ExitStack() as held:
        if CORES_VARIABLE in os.environ and (threads := reserved()):
            paths, left = (folder / f"core-{number}" for number in count()), threads
            while left:
                with suppress(Timeout):
                    held.enter_context(FileLock(next(paths), blocking=False))
                    left -= 1
            _shares.append(Share(folder, threads, cores=int(os.environ[CORES_VARIABLE])))
            held.callback(_shares.pop)
        yield


def use_idle_cores() -> None:
    """For work whose result is the same on any number of threads. Call it often."""
    import torch

    if _shares and (threads := _shares[-1].threads()) != torch.get_num_threads():
        torch.set_num_threads(threads)
