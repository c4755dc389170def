"""Runs each contestant in a process of its own, so that none inherits caches or memory."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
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


def _contest(prepare, arguments, threads, barrier, launched):
    import torch

    torch.set_num_threads(threads)
    work = prepare(*arguments)
    startup = time.time() - launched
    barrier.wait()
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
        peak = torch.cuda.max_memory_allocated()
    else:
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    return Timing(time.perf_counter() - start, startup, peak)


def measure(prepare, *arguments, processes=1):
    """Times the function that `prepare(*arguments)` returns, with the cores split evenly."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        shared = (max(CORES // processes, 1), manager.Barrier(processes), time.time())
        futures = [pool.submit(_contest, prepare, arguments, *shared) for _ in range(processes)]
        timings = [future.result() for future in futures]
    slowest = max(timings, key=lambda timing: timing.seconds)
    return Timing(slowest.seconds / processes, slowest.startup / processes, slowest.peak_bytes)


def watch(command, folder, environment=None, patience=None):
    """A command's seconds, and the peak bytes of all its processes. It is stopped at `patience`."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, cwd=folder, env=environment, **quiet)
    while process.poll() is None:
        if patience and time.perf_counter() - start > patience:
            process.kill()
            return float("inf"), peak
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed.")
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
