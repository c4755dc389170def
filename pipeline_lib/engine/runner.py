"""What a rule runs: `python -m pipeline_lib.engine.runner OUTPUT`.

It hands the job to the run's fork server if there is one, and otherwise does it itself. So that
handing over is quick, it imports next to nothing.
"""

import json
import os
import socket
import sys

SERVER_VARIABLE = "PERTURBLAB_FORK_SERVER"
ACCEPTED = b"+"


def _in_a_fork(address: str) -> int | None:
    """The job's exit code, or None if the server did not take it."""
    request = json.dumps({"arguments": sys.argv[1:], "environment": dict(os.environ)})
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(address)
            socket.send_fds(connection, [b"\0"], [sys.stdout.fileno(), sys.stderr.fileno()])
            connection.sendall(request.encode() + b"\n")
            if connection.recv(1) != ACCEPTED:
                return None
        except OSError:
            return None
        if code := connection.recv(1):
            return code[0]
    print("Error: The job's process was killed, perhaps for lack of memory.", file=sys.stderr)
    return 1


def main() -> int:
    # Libraries fix their number of threads when they are imported, and the server's have one.
    address, threads = os.environ.get(SERVER_VARIABLE), os.environ.get("OMP_NUM_THREADS")
    if address and threads == "1" and (code := _in_a_fork(address)) is not None:
        return code
    from pipeline_lib.engine import worker

    return worker.main(sys.argv[1:])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
