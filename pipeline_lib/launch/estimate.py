"""What is left to compute, and roughly how long a CPU takes over it."""

from collections import Counter
from collections.abc import Sequence

from pipeline_lib.engine.graph import Task

LONG_SECONDS = 2 * 3600
START_UP_SECONDS = 3


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:.0f} {unit}"
    return "a minute or two"


def estimate(pending: Sequence[Task], cores: int, with_gpus: bool) -> str:
    if not pending:
        return "Everything is cached."
    counts = Counter(task.output.step for task in pending)
    text = "To compute: " + ", ".join(f"{count} {step}" for step, count in counts.items()) + "."
    if with_gpus:
        return text
    core_seconds = sum(task.core_seconds + START_UP_SECONDS for task in pending)
    seconds = core_seconds / min(cores, len(pending))
    text += (
        f"\nWith no GPU, expect {_duration(seconds)} on {cores} cores. That is a rough figure for "
        "AVX2 cores; those with AVX-512 and bf16 need under half."
    )
    if seconds > LONG_SECONDS:
        text += (
            "\nLighter presets: `perturblab run --preset laptop` (an hour or so) "
            "and `perturblab run --preset demo` (minutes)."
        )
    return text
