"""What a job says: to its log, and to whoever started it."""

import json
import logging
import os
from dataclasses import asdict, dataclass

from pipeline_lib.engine.artifact import Artifact, side_file
from pipeline_lib.progress import log

# Set while a run collects its jobs' messages to show them its own way.
COLLECTING_VARIABLE = "PERTURBLAB_COLLECTING"
ERROR = "Error: "
RECORD_SEPARATOR = "\x1e"


@dataclass(frozen=True)
class Message:
    output: str
    """The path that the job makes."""
    text: str
    is_progress: bool

    def as_line(self) -> str:
        return RECORD_SEPARATOR + json.dumps(asdict(self))

    @staticmethod
    def split(line: str) -> list["Message | str"]:
        """A job's own code may print too, even on the same line."""
        printed, separator, message = line.partition(RECORD_SEPARATOR)
        printed = printed.rstrip("\r").rpartition("\r")[2]
        if not separator:
            return [printed]
        try:
            return [*filter(None, [printed]), Message(**json.loads(message))]
        except (ValueError, TypeError):  # Two long lines were written into each other.
            return [line]


class _ForTheRun(logging.Formatter):
    def __init__(self, output: Artifact) -> None:
        super().__init__()
        self._output = str(output.path)

    def format(self, record: logging.LogRecord) -> str:
        """A traceback goes only to the log."""
        is_progress = hasattr(record, "is_progress")
        return Message(self._output, record.getMessage().rstrip(), is_progress).as_line()


def start_logging(output: Artifact) -> None:
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    plain = logging.Formatter(f"[{output.step} {output.label}] %(message)s")
    terminal.setFormatter(_ForTheRun(output) if COLLECTING_VARIABLE in os.environ else plain)
    # A library that the fork server imported may have set logging up its own way, as Opacus does.
    logging.basicConfig(handlers=[terminal], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A full disk is reported by the write that matters.
    log.setLevel(logging.DEBUG)

    path = side_file("logs", output.stem)
    path.parent.mkdir(parents=True, exist_ok=True)
    file = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.getLogger().addHandler(file)
