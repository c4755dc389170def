"""Says what is left to compute, and how long this machine will take over it."""

from collections import Counter
from collections.abc import Sequence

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


def time_left(survey: Survey, pending: Sequence[Task], cores: int) -> str:
    on_images = any(task.spec.step.uses_gpu for task in pending)
    seconds = survey.cpu_seconds / (cores if on_images else min(cores, len(pending)))
    if survey.gpus:
        seconds = max(seconds, survey.gpu_seconds / survey.gpus)
        text = (
            f"Expect {_duration(seconds)} on {_counted(survey.gpus, 'GPU')} and "
            f"{_counted(cores, 'core')}, less what compiling and sharing a GPU gain."
        )
    else:
        opening = "With no GPU, expect" if on_images else "Expect"
        text = f"{opening} {_duration(seconds)} on {_counted(cores, 'core')}."
    if survey.unpriced:
        text += (
            f" That leaves out {_counted(survey.unpriced, 'job')} on your own networks or data. "
            "`perturblab doctor` times your image models too."
        )
    if seconds > LONG_SECONDS and not survey.gpus:
        text += (
            "\nLighter presets: `perturblab run --preset laptop` (an hour or so) "
            "and `perturblab run --preset demo` (minutes)."
        )
    return text
