"""Says what is left to compute, and how long this machine will take over it."""

import time
from collections import Counter
from collections.abc import Sequence

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Task
from pipeline_lib.launch.survey import Survey

LONG_SECONDS = 2 * 3600


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:.0f} {unit}"
    return f"about {max(round(seconds, -1), 10):.0f} seconds"


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def work_left(pending: Sequence[Task]) -> str:
    counts = Counter(task.output.step for task in pending)
    listed = ", ".join(f"{count} {step}" for step, count in counts.items())
    return f"To compute: {listed}." if pending else "Everything is cached."


def seconds_left(survey: Survey, pending: Sequence[Task], cores: int) -> float:
    lanes = cores if _is_on_images(pending) else min(cores, len(pending))
    return max(survey.cpu_seconds / lanes, survey.gpu_seconds / max(survey.gpus, 1))


def _is_on_images(pending: Sequence[Task]) -> bool:
    return any(task.spec.step.uses_gpu for task in pending)


def time_left(survey: Survey, pending: Sequence[Task], cores: int) -> str:
    seconds = seconds_left(survey, pending, cores)
    if survey.gpus:
        text = (
            f"Expect {_duration(seconds)} on {_counted(survey.gpus, 'GPU')} and "
            f"{_counted(cores, 'core')}, less what compiling and sharing a GPU gain."
        )
    else:
        opening = "With no GPU, expect" if _is_on_images(pending) else "Expect"
        text = f"{opening} {_duration(seconds)} on {_counted(cores, 'core')}."
    if survey.unpriced:
        text += (
            f" That leaves out {_counted(survey.unpriced, 'job')} on your own networks, or on "
            "tables. `perturblab doctor` times your image models too."
        )
    if seconds > LONG_SECONDS and not survey.gpus:
        text += (
            "\nLighter presets: `perturblab run --preset laptop` (an hour or so) "
            "and `perturblab run --preset demo` (minutes)."
        )
    return text


class Countdown:
    """The time left. It starts from the estimate, and trusts the run's own pace more and more."""

    def __init__(self, prices: dict[Artifact, float], seconds: float | None = None) -> None:
        """With no estimate in `seconds`, as on a cluster, it only counts."""
        self._left, self._total, self._estimate = dict(prices), sum(prices.values()), seconds
        self._began = time.monotonic()
        self._end = self._began + (seconds or 0)
        self.share_done = 0.0

    @property
    def jobs_left(self) -> int:
        return len(self._left)

    def finish(self, job: Artifact) -> None:
        self._left.pop(job, None)
        now, share_left = time.monotonic(), sum(self._left.values()) / self._total
        whole_run = now - self._began + share_left * (self._estimate or 0)
        self._end, self.share_done = now + share_left * whole_run, 1 - share_left

    def in_words(self) -> str:
        if self._estimate is None or not self._left:
            return ""
        left = self._end - time.monotonic()
        return f", {_duration(left)} left" if left > -10 else ", and later than expected"
