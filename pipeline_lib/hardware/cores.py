"""Lets the jobs of a local run take the cores that no other job is using."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

CORES_VARIABLE = "PERTURBLAB_CORES"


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
    with suppress(Timeout), FileLock(path).acquire(blocking=False):
        return False
    return True


_folders: list[Path] = []


@contextmanager
def taking(folder: Path) -> Iterator[None]:
    """A local job holds a lock for each thread that it was given, so that others can count them."""
    with ExitStack() as held:
        if CORES_VARIABLE in os.environ:
            paths, left = (folder / f"core-{number}" for number in count()), reserved()
            while left:
                with suppress(Timeout):
                    held.enter_context(FileLock(next(paths)).acquire(blocking=False))
                    left -= 1
            _folders.append(folder)
            held.callback(_folders.pop)
        yield


def is_local_job() -> bool:
    return bool(_folders)


def share() -> int:
    """How many cores this job may use now: its own, and its part of the idle ones."""
    taken = sum(map(_is_held, _folders[-1].glob("core-*")))
    return max(int(os.environ[CORES_VARIABLE]) // max(taken, 1), 1)


def _start(task: Callable[[], object]) -> int | None:
    try:
        child = os.fork()
    except OSError:
        return None
    if not child:
        try:
            task()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def side_by_side(tasks: Sequence[Callable[[], object]]) -> None:
    """Runs the first task here and each other in a fork, where it rounds exactly as it would here.

    More threads would not. A task whose fork fails is run here too, which raises its error.
    """
    own, *others = tasks
    children = [_start(task) for task in others]
    own()
    for task, child in zip(others, children, strict=True):
        if not child or os.waitpid(child, 0)[1]:
            task()
