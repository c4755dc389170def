"""Runs one job from its order in the cache."""

import argparse
import gc
import os
import time
import traceback
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, get_type_hints

from filelock import FileLock

from pipeline_lib.engine.artifact import (
    LOCKS,
    Artifact,
    find,
    resume_files,
    share_compile_cache,
    side_file,
)
from pipeline_lib.engine.code import code_version
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.engine.job import Job, Order, check_unchanged
from pipeline_lib.engine.messages import ERROR, start_logging
from pipeline_lib.engine.receipts import checksum, read_receipt, write_receipt
from pipeline_lib.engine.watch import Watch
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import remove_unfinished
from pipeline_lib.hardware import cores, gpus
from pipeline_lib.hardware.memory import JOB_BYTES, keep_freed_memory
from pipeline_lib.plugins import Plugin
from pipeline_lib.progress import log


def _checksum(artifact: Artifact, hashes: Hashes) -> str:
    receipt = read_receipt(artifact)
    return receipt.checksum if receipt else checksum(artifact, hashes)


def _is_made(output: Artifact, inputs: dict[str, str], hashes: Hashes) -> bool:
    receipt = read_receipt(output)
    if not receipt or receipt.inputs != inputs or not output.path.is_file():
        return False
    return receipt.checksum == checksum(output, hashes)


def _option_texts(settings: dict[str, Any]) -> Iterator[str]:
    """The texts among the options of the user's functions, any of which could name a file."""
    for name, value in settings.items():
        if name == "options":
            yield from find(str, value)
        elif isinstance(value, dict):
            yield from _option_texts(value)


def run(output: Artifact, order: Order) -> None:
    hashes, start = Hashes(), time.monotonic()
    inputs = {source.stem: _checksum(source, hashes) for source in order.inputs}
    # A job can outlive a killed Snakemake. Its successor waits for it and takes its result.
    with FileLock(side_file("locks", output.stem)):
        if _is_made(output, inputs, hashes):
            return
        remove_unfinished(output.path)
        log.debug("Started on %s", order.subject)
        gc.disable()  # Importing torch makes a million objects, none of them garbage.
        for code in (order.step, *order.plugins):
            check_unchanged(code.reference, code.version, code_version(code.reference))
        step = Plugin.find(order.step.reference).load()
        gc.freeze()
        gc.enable()
        spec = get_type_hints(step)["spec"].model_validate(order.spec)
        watch = Watch([Plugin.find(code.reference) for code in order.plugins], hashes)
        with watch.listening(options=list(_option_texts(order.spec))):
            step(spec, Job(output.path, inputs, watch, device_setting=order.device))
        write_receipt(output, inputs=inputs, opened=watch.opened, seconds=time.monotonic() - start)
        for unfinished in resume_files(output.stem):
            unfinished.unlink()
        log.debug("Wrote %s", output.path)


def main(given: list[str]) -> int:
    """Returns the exit code."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = Artifact(path=parser.parse_args(given).output)
    share_compile_cache()
    keep_freed_memory(JOB_BYTES)
    try:
        start_logging(output)
        order = Order.read(output.stem)
        if order.device == "cpu":
            os.environ.update(gpus.hidden())
        with (
            nullcontext() if order.device == "cpu" else gpus.place(LOCKS),
            cores.taking(LOCKS),
        ):
            run(output, order)
    except (PerturblabError, OSError) as error:
        log.error("%s%s", ERROR, error)
        return 1
    except KeyboardInterrupt:
        return 130
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        log.exception("%s%r, in line %s of %s.", ERROR, error, place.lineno, place.filename)
        return 1
    return 0
