"""Checks the GPUs and prices the pending jobs, in a process of its own since that takes torch."""

import json
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline_lib.engine.artifact import Artifact, Spec
from pipeline_lib.engine.graph import Graph, Task
from pipeline_lib.engine.pricing import Pricing, step_seconds
from pipeline_lib.engine.runner import in_a_fork
from pipeline_lib.errors import PerturblabError
from pipeline_lib.plugins import Plugin
from pipeline_lib.settings import Device

MODULE = "pipeline_lib.launch.survey"
# Rough counts of small steps: any job's start and end, and the run's imports.
STEPS_A_JOB, STEPS_A_RUN = 1500, 50_000


@dataclass(frozen=True)
class Survey:
    gpus: int = 0
    cpu_seconds: float = 0
    """Of one core."""
    gpu_seconds: float = 0
    unpriced: int = 0
    """How many jobs could not be timed."""
    prices: list[float] = field(default_factory=list)
    """The seconds of each job, in their order."""


def _price(spec: Spec, pricing: Pricing) -> float | None:
    try:
        return Plugin.find(spec.step.price).load()(spec, pricing) if spec.step.price else 0
    except Exception:  # Bad data or a bad network: the job itself will say what is wrong.
        return None


def take(
    specs: dict[Artifact, Spec],
    pending: Sequence[Artifact],
    *,
    device: Device,
    may_run_users_code: bool = False,
) -> Survey:
    """It is an error if a pending job would meet a GPU that torch cannot use."""
    import torch

    from pipeline_lib.hardware.devices import one_thread
    from pipeline_lib.hardware.memory import JOB_BYTES, keep_freed_memory
    from pipeline_lib.hardware.usable import count_usable_gpus

    keep_freed_memory(JOB_BYTES)
    jobs = [specs[artifact] for artifact in pending]
    gpus = count_usable_gpus(device) if any(job.step.uses_gpu for job in jobs) else 0
    pricing = Pricing(specs, torch.device("cuda" if gpus else "cpu"), may_run_users_code)
    with one_thread():
        prices = [_price(job, pricing) for job in jobs]
        step = step_seconds()
    overhead = (STEPS_A_RUN + STEPS_A_JOB * len(jobs)) * step
    on_gpu = [p or 0 for p, job in zip(prices, jobs, strict=True) if gpus and job.step.uses_gpu]
    return Survey(
        gpus=gpus,
        cpu_seconds=overhead + sum(filter(None, prices)) - sum(on_gpu),
        gpu_seconds=sum(on_gpu),
        unpriced=prices.count(None),
        prices=[(price or 0) + STEPS_A_JOB * step for price in prices],
    )


def main(arguments: list[str]) -> int:
    question, answer = map(Path, arguments)
    specs, pending, device = pickle.loads(question.read_bytes())
    try:
        found = asdict(take(specs, pending, device=device))
    except PerturblabError as error:
        found = {"error": str(error)}
    answer.write_text(json.dumps(found))
    return 0


def _imports(pending: Sequence[Task]) -> list[str]:
    """What pricing these jobs imports, they will need too."""
    prices = [task.spec.step.price.partition(":")[0] for task in pending if task.spec.step.price]
    return list(dict.fromkeys([*prices, *(n for task in pending for n in task.spec.libraries)]))


def take_apart(graph: Graph, pending: Sequence[Task], device: Device, may_fork: bool) -> Survey:
    outputs = [task.output for task in pending]
    specs = {task.output: task.spec for task in graph.behind(outputs)}
    with TemporaryDirectory(prefix="perturblab-") as folder:
        question, answer = Path(folder, "question"), Path(folder, "answer")
        question.write_bytes(pickle.dumps((specs, outputs, device)))
        arguments = [str(question), str(answer)]
        if not may_fork or in_a_fork(MODULE, arguments, imports=_imports(pending)) is None:
            subprocess.run([sys.executable, "-P", "-m", MODULE, *arguments])
        if not answer.exists():
            raise PerturblabError("The check of this machine crashed. Try `perturblab doctor`.")
        found = json.loads(answer.read_text())
    if "error" in found:
        raise PerturblabError(found["error"])
    return Survey(**found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
