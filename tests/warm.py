"""Runs a Python script in a fork of a process that has made the slow imports already.

That process imports none of pipeline_lib, so a script can be given an edited copy of it.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "h5py",
        "matplotlib.backends.backend_pdf",
        "matplotlib.figure",
        "pandas",
        "scipy.stats",
        "sklearn.datasets",
        "sklearn.ensemble",
        "sklearn.neural_network",
        "snakemake.api",
        "snakemake.cli",
        "snakemake.workflow",
        "timm",
        "torch._dynamo",
    ]
)


def _as_main(command, cwd, env, streams):
    gc.freeze()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = command
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    runpy.run_path(command[0], run_name="__main__")


def run(command, *, cwd, env, merged=False):
    """Like `subprocess.run` on the script and its arguments, with its output captured as text."""
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stdout" if merged else "stderr")]
        process = CONTEXT.Process(target=_as_main, args=([*map(str, command)], cwd, env, streams))
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, *map(Path.read_text, streams))
