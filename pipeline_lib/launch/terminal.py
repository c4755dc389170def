"""What a run shows in place of Snakemake's own output, which still goes to its log."""

import logging
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.messages import ERROR, Message
from pipeline_lib.launch.display import Display
from pipeline_lib.launch.estimate import Countdown
from pipeline_lib.launch.job_output import JobOutput

SECONDS_A_TICK = 0.2
# Of Snakemake's notes, the ones that a user would miss.
WORTH_SHOWING = ("Nothing to be done", "Terminating", "Will exit", "Waiting at most")


@dataclass
class _Job:
    message: str
    output: Artifact | None
    """None for the job that copies the results."""
    logs: list[str] = field(default_factory=list)
    error: str = ""

    def cause(self) -> str:
        """A cluster job's error reaches this machine only through its log."""
        with suppress(OSError, IndexError):
            text = Path(self.logs[0]).read_text("utf-8", "replace")
            return self.error or re.findall(rf"(?m)^\S+ \S+ ({ERROR}.*)", text)[-1]
        return self.error


class Terminal(logging.Handler):
    """It takes over when a run begins. Dry runs, `--summary` and the like stay Snakemake's."""

    def __init__(self, snakemakes: logging.Handler) -> None:
        super().__init__()
        self._snakemakes, self._is_in_charge = snakemakes, False
        self._display: Display | None = None
        self._output: JobOutput | None = None
        self._running: dict[int, _Job] = {}
        self._failed: dict[int, _Job] = {}
        self._held_back: list[logging.LogRecord] = []
        self._ended = threading.Event()

    def begin(self, announcement: str, countdown: Countdown, is_local: bool) -> None:
        self._output = JobOutput(is_local)
        self._display = Display(self._output.terminal, countdown)
        self._display.say(announcement)
        threading.Thread(target=self._keep_listening, daemon=True).start()

    def _keep_listening(self) -> None:
        while not self._ended.wait(SECONDS_A_TICK):
            self.flush()

    def flush(self) -> None:
        """Passes on what the jobs have said."""
        with self.lock:  # type: ignore[union-attr]
            if not (self._output and self._display):
                return
            for said in self._output.read():
                if isinstance(said, Message):
                    self._pass_on(said, self._display)
                else:
                    self._display.say(said)

    def _pass_on(self, message: Message, display: Display) -> None:
        output = Artifact(path=Path(message.output))
        if message.is_progress:
            display.note_progress(output, message.text)
        elif not message.text.startswith(ERROR):
            display.say_for(output, message.text)
        for job in self._running.values():
            if job.output == output and message.text.startswith(ERROR):
                job.error = message.text

    def _follow_job(self, event: str, facts: dict[str, Any], display: Display) -> None:
        if event == "job_info":
            output = Artifact(path=facts["output"][0]) if facts["output"] else None
            self._running[facts["jobid"]] = job = _Job(facts["rule_msg"], output)
            if self._failed.pop(facts["jobid"], None):
                display.say(f"Trying again: {job.message}")
            display.start(job.output, job.message)
        elif event == "job_finished" and facts["job_id"] in self._running:
            display.finish(self._running.pop(facts["job_id"]).output)
        elif event == "job_error" and facts["jobid"] in self._running:
            self._failed[facts["jobid"]] = job = self._running.pop(facts["jobid"])
            job.logs = list(facts["log"])
            display.fail(job.output)

    def emit(self, record: logging.LogRecord) -> None:
        event = str(getattr(record, "event", ""))
        self._is_in_charge |= event == "workflow_started"
        is_worth_it = record.levelno >= logging.WARNING or str(record.msg).startswith(WORTH_SHOWING)
        if not self._display:
            if is_worth_it or not self._is_in_charge:
                self._snakemakes.handle(record)
            return
        self.flush()
        self._follow_job(event, vars(record), self._display)
        if record.levelno >= logging.ERROR:
            self._held_back.append(record)
        elif is_worth_it:
            self._display.say(record.getMessage())

    def _last_words(self) -> list[str]:
        """Snakemake's errors are shown only where we have no word of our own."""
        lines, failed = [], [job for job in self._failed.values() if job.output]
        if self._failed and not failed:
            return []  # The job that copies the results has just said why.
        if not any(job.cause() for job in failed) and (failed or self._is_unfinished()):
            lines += [self._snakemakes.format(record) for record in self._held_back]
        said = set()
        for job in failed:
            cause = job.cause() or f"{ERROR}It gave no cause, and may have been killed."
            if cause not in said:
                lines += ["", f"Failed: {job.message}", cause, f"Its log: {', '.join(job.logs)}"]
            said.add(cause)
        if not failed and self._is_unfinished():
            lines.append("Stopped early. The same command goes on from what has been done.")
        return lines

    def _is_unfinished(self) -> bool:
        return bool(self._running or (self._display and self._display.jobs_left))

    def close(self) -> None:
        self._ended.set()
        with self.lock:  # type: ignore[union-attr]
            self.flush()
            if self._output and self._display:
                self._display.stop()
                for line in self._last_words():
                    self._display.say(line)
                self._output.close()
            self._output = self._display = None
        super().close()


def take_over(workflow: Any) -> Terminal | None:
    """Unless a flag asks for Snakemake's output, more or less of it, or a logger plugin's."""
    manager, asked = workflow.logger_manager, workflow.output_settings
    named = [each for each in manager.logger.handlers if each.name == "DefaultStreamHandler"]
    if not named or asked.dryrun or asked.printshellcmds or asked.verbose or asked.quiet:
        return None
    manager.logger.removeHandler(named[0])
    manager.logger.addHandler(terminal := Terminal(named[0]))
    return terminal
