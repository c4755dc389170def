"""Runs one job from its spec: `python -m pipeline_lib.runner STEM`."""

import argparse
import ctypes
import gc
import logging
import platform
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock

from pipeline_lib import gpus
from pipeline_lib.cache import provenance
from pipeline_lib.cache.artifact import LOCKS, side_file
from pipeline_lib.cache.job import Job, checked_code
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json
from pipeline_lib.plugins import Plugin

log = logging.getLogger("perturblab")


def keep_freed_memory() -> None:
    """Stops glibc from returning each freed tensor to the kernel, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for parameter in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(parameter, 2**30)


def _log_to_terminal_and_file(stem: str) -> None:
    path = side_file("logs", stem)
    path.parent.mkdir(parents=True, exist_ok=True)
    terminal, file = logging.StreamHandler(), logging.FileHandler(path, encoding="utf-8")
    terminal.setLevel(logging.INFO)
    terminal.setFormatter(logging.Formatter(f"[{stem[:-14]}] %(message)s"))
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.basicConfig(handlers=[terminal, file])
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A full disk is reported by the write that matters.
    log.setLevel(logging.DEBUG)


def run(stem: str) -> None:
    spec = read_json(side_file("specs", stem))
    inputs = {name: Path(path) for name, path in spec["inputs"].items()}
    job = Job(spec["settings"], inputs, spec["context"], Path(spec["output"]))
    # A job can outlive a killed Snakemake. Its successor waits for it and takes its result.
    with FileLock(LOCKS / stem):
        if job.output.is_file():
            return
        start = time.monotonic()
        log.debug("Started with %s", job.settings)
        gc.disable()  # Importing torch makes a million objects, none of them garbage.
        step = Plugin.find(checked_code(f"{spec['module']}:run", spec["code"])).load()
        gc.freeze()
        gc.enable()
        step(job)
        provenance.record(stem, time.monotonic() - start)
        job.resume.unlink(missing_ok=True)
        log.debug("Wrote %s", job.output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem")
    parser.add_argument("--jobs-per-gpu", type=int, help="take a place on a local GPU first")
    arguments = parser.parse_args()
    keep_freed_memory()
    try:
        _log_to_terminal_and_file(arguments.stem)
        devices = gpus.visible() if arguments.jobs_per_gpu else []
        with gpus.slot(devices, arguments.jobs_per_gpu, LOCKS) if devices else nullcontext():
            run(arguments.stem)
    except (PerturblabError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        log.exception("The job failed.")
        sys.exit(1)


if __name__ == "__main__":
    main()
