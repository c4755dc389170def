"""Runs each contestant in a process of its own, so that none inherits caches or memory."""

import multiprocessing
import os
import re
import signal
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CORES = len(os.sched_getaffinity(0))


@dataclass
class Timing:
    seconds: float
    """From the first call into the library to the result, with set-up and compiling."""
    startup: float
    """Starting Python and importing."""
    peak_bytes: int
    """Of the GPU if one was used, and otherwise of the largest process."""


def _contest(prepare, arguments, threads, barrier, launched, turn=None):
    import torch

    torch.set_num_threads(threads)
    try:
        work = prepare(*arguments)
    except Exception:
        barrier.abort()  # Or the others would wait for ever.
        traceback.print_exc()
        raise
    startup = time.time() - launched
    barrier.wait()
    with turn or nullcontext():
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
    if turn:  # A process that ends keeps the GPU busy for a moment.
        barrier.wait()
    if torch.cuda.is_initialized():
        peak = torch.cuda.max_memory_allocated()
    else:
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    return Timing(seconds, startup, peak)


def measure(prepare, *arguments, processes=1):
    """Times the function that `prepare(*arguments)` returns, with the cores split evenly."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        shared = (max(CORES // processes, 1), manager.Barrier(processes), time.time())
        futures = [pool.submit(_contest, prepare, arguments, *shared) for _ in range(processes)]
        timings = [future.result() for future in futures]
    slowest = max(timings, key=lambda timing: timing.seconds)
    return Timing(slowest.seconds / processes, slowest.startup / processes, slowest.peak_bytes)


def measure_in_turn(cases):
    """Each case is `(prepare, *arguments)`. All prepare at once, and then each is timed alone."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        shared = (1, manager.Barrier(len(cases)), time.time(), manager.Lock())
        futures = {
            name: pool.submit(_contest, prepare, arguments, *shared)
            for name, (prepare, *arguments) in cases.items()
        }
        return {name: future.result() for name, future in futures.items()}


def best_device():
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _memory(process, shared_once):
    total = 0
    for member in [process, *process.children(True)]:
        with suppress(psutil.Error):
            total += member.memory_full_info().pss if shared_once else member.memory_info().rss
    return total


def watch(command, folder, environment=None, patience=None, shared_once=False):
    """A command's seconds, and the peak bytes of all its processes. It is stopped at `patience`.

    `shared_once` counts the pages that processes share only once, which slows the command.
    What the command prints goes to `output` in the folder.
    """
    start, peak = time.perf_counter(), 0
    with (Path(folder) / "output").open("w") as output:
        options = {"stdout": output, "stderr": output, "start_new_session": True}
        process = psutil.Popen(command, cwd=folder, env=environment, **options)
    try:
        while process.poll() is None:
            if patience and time.perf_counter() - start > patience:
                return float("inf"), peak
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, _memory(process, shared_once))
            time.sleep(0.1)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{Path(output.name).read_text()[-3000:]}")
    return time.perf_counter() - start, peak


HEADER = """\
| Work | Baseline | Baseline, s | Ours, s | Ratio | With start-up | GFLOP/s | Peak MB, ours / baseline |
| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |"""  # noqa: E501


def report(work, baselines, ours, flops=None):
    """Prints a row against the fastest of `baselines`."""
    name, best = min(baselines.items(), key=lambda item: item[1].seconds)
    whole = (best.seconds + best.startup) / (ours.seconds + ours.startup)
    cells = [
        work,
        name,
        f"{best.seconds:.3g}",
        f"{ours.seconds:.3g}",
        f"{best.seconds / ours.seconds:.1f}x",
        f"{whole:.1f}x",
        f"{flops / ours.seconds / 1e9:.0f}" if flops else "",
        f"{ours.peak_bytes / 1e6:.0f} / {best.peak_bytes / 1e6:.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
