"""A run's progress: in a terminal a bar with the running jobs, and elsewhere a line a job."""

import time
from textwrap import TextWrapper
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.launch.estimate import Countdown

MOST_JOBS_SHOWN = 8
# With no terminal, a long job's own progress is shown after so much silence.
SECONDS_OF_SILENCE = 60


class Display:
    """The job that copies the results has no output, and is not counted."""

    def __init__(self, stream: TextIO, countdown: Countdown) -> None:
        self._console = Console(file=stream, markup=False, emoji=False, highlight=False)
        self._countdown, self._total = countdown, countdown.jobs_left
        self._messages: dict[Artifact, str] = {}
        self._progress: dict[Artifact, str] = {}
        self._said: set[str] = set()
        self._last_line = time.monotonic()
        self._live = Live(
            console=self._console,
            get_renderable=self._bar,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        if self._console.is_interactive and self._total:
            self._live.start()

    @property
    def jobs_left(self) -> int:
        return self._countdown.jobs_left

    def _count(self) -> str:
        return f"{self._total - self.jobs_left}/{self._total} jobs{self._countdown.in_words()}"

    def _bar(self) -> Group:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(1, self._countdown.share_done, width=24), Text(self._count()))
        jobs = [
            f"  {text} {self._progress.get(job, '')}" for job, text in [*self._messages.items()]
        ]
        if (hidden := len(jobs) - MOST_JOBS_SHOWN) > 0:
            jobs[MOST_JOBS_SHOWN:] = [f"  and {hidden} more"]
        return Group(row, *(Text(job, no_wrap=True, overflow="ellipsis") for job in jobs))

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        if self._console.is_terminal:  # It would break lines inside words. Paths stay whole.
            wrapper = TextWrapper(
                self._console.width, break_long_words=False, break_on_hyphens=False
            )
            text = "\n".join(map(wrapper.fill, text.split("\n")))
        self._console.print(text, soft_wrap=True)

    def say_for(self, job: Artifact, text: str) -> None:
        """What several jobs have to say alike is said once."""
        if text not in self._said:
            self._said.add(text)
            self.say(f"{self._messages.get(job, job.label)}: {text}")

    def note_progress(self, job: Artifact, text: str) -> None:
        self._progress[job] = f"({text})"
        if not self._live.is_started and time.monotonic() - self._last_line > SECONDS_OF_SILENCE:
            self.say(f"[{self._count()}] {self._messages.get(job, job.label)} ({text})")

    def start(self, job: Artifact | None, message: str) -> None:
        if job:
            self._messages[job] = message

    def finish(self, job: Artifact | None) -> None:
        if job:
            self._countdown.finish(job)
            message = self._messages.pop(job)
            if not self._live.is_started:
                self.say(f"[{self._count()}] {message}")

    def fail(self, job: Artifact | None) -> None:
        """Jobs that are running are left to end, which can take long."""
        if job and (message := self._messages.pop(job)) and self._messages:
            self.say(f"{message}: failed. The cause follows when the other jobs have ended.")

    def stop(self) -> None:
        self._live.stop()
