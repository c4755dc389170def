"""What a rule runs: `python -m pipeline_lib.engine.runner OUTPUT`.

It hands the job to the run's fork server if there is one, and otherwise does it itself. So that
handing over is quick, it imports next to nothing.
"""

import json
import os
import socket
import sys

SERVER_VARIABLE = "PERTURBLAB_FORK_SERVER"
WORKER = "pipeline_lib.engine.worker"
ACCEPTED = b"+"


def in_a_fork(module: str, arguments: list[str], imports: list[str]) -> int | None:
    """The exit code of the module's `main(arguments)`, or None if no server took it."""
    request = {
        "module": module,
        "arguments": arguments,
        "imports": imports,
        "environment": dict(os.environ),
    }
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[SERVER_VARIABLE])
            socket.send_fds(connection, [b"\0"], [sys.stdout.fileno(), sys.stderr.fileno()])
            connection.sendall(json.dumps(request).encode() + b"\n")
            if connection.recv(1) != ACCEPTED:
                return None
        except (KeyError, OSError):
            return None
        if code := connection.recv(1):
            return code[0]
    print("Error: The job's process was killed, perhaps for lack of memory.", file=sys.stderr)
    return 1


def main() -> int:
    if (code := in_a_fork(WORKER, sys.argv[1:], imports=[])) is not None:
        return code
    from pipeline_lib.engine import worker

    return worker.main(sys.argv[1:])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
