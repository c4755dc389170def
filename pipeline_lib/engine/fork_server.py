"""Imports the heavy libraries once for a local run, and forks for each job.

It imports no step and none of the user's code, so each job loads those afresh. It ends with the
process that started it, and a job ends with the command that handed it over.
"""

import gc
import importlib
import json
import logging
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from pipeline_lib.engine import worker
from pipeline_lib.engine.runner import ACCEPTED, SERVER_VARIABLE

# An optimiser's first step imports torch._dynamo.
LIBRARIES = ("torch", "torch._dynamo", "torch.fx.experimental.optimization", "h5py")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def start() -> subprocess.Popen[bytes]:
    """Commands that this process starts from now on find the server. Keep the returned object."""
    address = str(Path(tempfile.mkdtemp(prefix="perturblab-")) / "jobs")  # Only ours to enter.
    with socket.create_server(address, family=socket.AF_UNIX, backlog=1024) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1"),
        )
    os.environ[SERVER_VARIABLE] = address
    return server


def _die_with(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.recv(1)
    os._exit(1)


def _work(connection: socket.socket) -> int:
    import numpy as np
    import torch

    _, (output, errors), _, _ = socket.recv_fds(connection, 1, 2)
    os.dup2(output, sys.stdout.fileno())
    os.dup2(errors, sys.stderr.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    request = json.loads(connection.makefile("rb").readline())
    os.environ.update(request["environment"])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Forks would otherwise all draw the same numbers wherever a user's code sets no seed.
    np.random.seed()
    torch.seed()
    connection.sendall(ACCEPTED)
    threading.Thread(target=_die_with, args=[connection], daemon=True).start()
    try:
        return worker.main(request["arguments"])
    finally:
        logging.shutdown()
        sys.stdout.flush()
        sys.stderr.flush()


def _serve(listener: socket.socket) -> None:
    for name in LIBRARIES:
        importlib.import_module(name)
    if sys.modules["torch"].cuda.is_available():
        return  # CUDA does not survive a fork. Each job then runs in a process of its own.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                try:
                    listener.close()
                    connection.sendall(bytes([_work(connection)]))
                finally:
                    os._exit(0)


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as given, suppress(KeyboardInterrupt):
        try:
            _serve(given)
        finally:
            shutil.rmtree(Path(given.getsockname()).parent, ignore_errors=True)
