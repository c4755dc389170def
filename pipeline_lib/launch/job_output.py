"""Collects what a run's jobs print, so that it does not cut through the display."""

import os
import sys

from pipeline_lib.engine.messages import COLLECTING_VARIABLE, Message


class JobOutput:
    """Jobs inherit this process's streams, so until `close` those lead into a pipe."""

    def __init__(self, is_local: bool) -> None:
        # Standard output is left alone if it goes to a file.
        streams = [sys.stderr, sys.stdout] if sys.stdout.isatty() else [sys.stderr]
        self._saved = {stream.fileno(): os.dup(stream.fileno()) for stream in streams}
        self.terminal = os.fdopen(
            os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding, errors=sys.stderr.errors
        )
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        self._pipe, self._unfinished = os.fdopen(reading, "rb", buffering=0), b""
        for number in self._saved:
            os.dup2(writing, number)
        os.close(writing)
        if is_local:
            os.environ[COLLECTING_VARIABLE] = "1"

    def read(self) -> list[Message | str]:
        """The lines since the last call. Of a line that redraws itself, only the last state."""
        *lines, self._unfinished = (self._unfinished + (self._pipe.read() or b"")).split(b"\n")
        return [said for line in lines for said in Message.split(line.decode(errors="replace"))]

    def close(self) -> None:
        for number, saved in self._saved.items():
            os.dup2(saved, number)
            os.close(saved)
        self.terminal.close()
        self._pipe.close()
