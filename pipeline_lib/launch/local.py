"""Readies this machine for a run's jobs: its GPUs, its cores and the fork server."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pipeline_lib.engine import fork_server
from pipeline_lib.engine.graph import Graph, Task
from pipeline_lib.hardware import cores, gpus
from pipeline_lib.launch.survey import Survey, take_apart
from pipeline_lib.settings import Compute


class LocalMachine:
    def __init__(self, compute: Compute, core_count: int) -> None:
        self._compute, self.cores = compute, core_count
        self.gpus = [] if compute.device == "cpu" else gpus.listed()
        self._servers: list[subprocess.Popen[bytes]] = []

    @property
    def places(self) -> int:
        """How many jobs its GPUs take at once."""
        return len(self.gpus) * self._compute.jobs_per_gpu

    def _start_server(self, hide_gpus: bool) -> None:
        with suppress(OSError):  # It only saves time.
            self._servers.append(fork_server.start(hide_gpus))

    def get_ready(self, graph: Graph, pending: Sequence[Task]) -> Survey | None:
        """None if all jobs are short. It is an error if they would meet an unusable GPU."""
        device, steps = self._compute.device, {task.spec.step for task in pending}
        wants_gpu = device != "cpu" and any(step.uses_gpu for step in steps)
        # Where nvidia-smi lists none, only torch can tell whether there is a GPU.
        is_unknown = wants_gpu and not self.gpus
        cores.offer(self.cores)
        self._start_server(hide_gpus=not is_unknown)
        if not any(step.price or step.uses_gpu for step in steps):
            return None
        survey = take_apart(graph, pending, device, may_fork=is_unknown or not wants_gpu)
        if survey.gpus:
            gpus.offer(devices := self.gpus or gpus.first(survey.gpus), self._compute.jobs_per_gpu)
            survey = replace(survey, gpus=len(devices))
            if is_unknown:  # The first server ended on seeing it.
                self._start_server(hide_gpus=True)
        return survey
