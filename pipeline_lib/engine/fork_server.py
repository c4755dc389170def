"""Forks for each CPU job of a local run, after importing what that job needs for all later ones.

It imports none of the user's code, so each job loads that afresh. It ends with the process that
started it, and a job ends with the command that handed it over.
"""

import gc
import importlib
import json
import logging
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pipeline_lib.engine.artifact import Artifact, Code
from pipeline_lib.engine.code import code_version
from pipeline_lib.engine.job import Order
from pipeline_lib.engine.runner import ACCEPTED, SERVER_VARIABLE, WORKER
from pipeline_lib.hardware import cores, gpus
from pipeline_lib.plugins import Plugin

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def listen() -> socket.socket:
    address = str(Path(tempfile.mkdtemp(prefix="perturblab-")) / "jobs")  # Only ours to enter.
    return socket.create_server(address, family=socket.AF_UNIX, backlog=1024)


def start(hide_gpus: bool) -> subprocess.Popen[bytes]:
    """Commands that this process starts from now on find the server. Keep the returned object."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    environment |= gpus.hidden() if hide_gpus else {}
    with listen() as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=environment,
        )
        os.environ[SERVER_VARIABLE] = listener.getsockname()
    return server


@cache
def _load_if_ours(code: Code) -> bool:
    """False if our code is no longer what was planned."""
    if not (plugin := Plugin.find(code.reference)).is_ours:
        return True
    plugin.load()
    return code_version(code.reference) == code.version


def _prepare(request: dict[str, Any]) -> bool:
    """Whether a fork can do this work. If so, its imports are made and its code is parsed."""
    modules = [request["module"], *request["imports"]]
    if request["module"] == WORKER:
        order = Order.read(Artifact(path=request["arguments"][0]).stem)
        if order.device != "cpu" and gpus.PLACES_VARIABLE in request["environment"]:
            return False
        if not all(map(_load_if_ours, [order.step, *order.plugins])):
            return False
        modules += order.libraries
    for name in modules:
        importlib.import_module(name)
    gc.freeze()
    return True


def _die_with(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.recv(1)
    os._exit(1)


def _work(connection: socket.socket, request: dict[str, Any], streams: list[int]) -> int:
    os.dup2(streams[0], sys.stdout.fileno())
    os.dup2(streams[1], sys.stderr.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.environ.update(request["environment"])
    gc.enable()
    # Forks would otherwise all draw the same numbers wherever a user's code sets no seed.
    if numbers := sys.modules.get("numpy.random"):
        numbers.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
        torch.set_num_threads(max(cores.reserved(), 1))
    connection.sendall(ACCEPTED)
    threading.Thread(target=_die_with, args=[connection], daemon=True).start()
    try:
        return sys.modules[request["module"]].main(request["arguments"])
    finally:
        logging.shutdown()
        sys.stdout.flush()
        sys.stderr.flush()


def _sees_a_gpu() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_available()


def _answer(connection: socket.socket, listener: socket.socket) -> None:
    streams = socket.recv_fds(connection, 1, 2)[1]
    try:
        with connection.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if _prepare(request) and not _sees_a_gpu() and not os.fork():
            try:
                listener.close()
                connection.sendall(bytes([_work(connection, request, streams)]))
            finally:
                os._exit(0)
    finally:
        for stream in streams:
            os.close(stream)


def _answer_all(listener: socket.socket) -> None:
    """Work that it does not accept runs in a process of its own, which also reports any error."""
    gc.disable()  # Importing torch makes a million objects, none of them garbage.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection, suppress(Exception):
            _answer(connection, listener)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if _sees_a_gpu():
            return  # CUDA does not survive a fork.


def serve(listener: socket.socket) -> None:
    """Until standard input ends."""
    try:
        _answer_all(listener)
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as given, suppress(KeyboardInterrupt):
        serve(given)
