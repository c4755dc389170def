"""What the rules use: each job's inputs, subject and share of the machine."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from snakemake.io import ancient

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Task
from pipeline_lib.engine.job import Order
from pipeline_lib.engine.receipts import SUMMARY
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json
from pipeline_lib.launch.invocation import Invocation, hold_folder, plain_errors
from pipeline_lib.launch.local import LocalMachine
from pipeline_lib.launch.targets import is_result_file
from pipeline_lib.launch.terminal import take_over

PerJob = Callable[[Any], Any]


def _stem(wildcards: Any) -> str:
    return f"{wildcards.what}-{wildcards.key}"


def _preceded_by(first: Callable[[], None], method: Callable[..., Any]) -> Callable[..., Any]:
    once = cache(first)

    def both(*arguments: Any, **options: Any) -> Any:
        once()
        return method(*arguments, **options)

    return both


class Link:
    """A cluster job reads the Snakefile too, perhaps after the config was edited.

    It therefore plans nothing, and knows only its own order in the cache.
    """

    def __init__(self, workflow: Any, rules_for_files: str) -> None:
        self._workflow, self._rules_for_files = workflow, rules_for_files
        self._invocation: Invocation | None = None
        self._machine: LocalMachine | None = None
        self._tasks: dict[str, Task] = {}
        self._pending = Counter[str]()
        self._terminal = None if workflow.remote_exec else take_over(workflow)
        if not workflow.remote_exec:
            # Snakemake tells a Snakefile neither the targets nor the executor. It knows both when
            # it sets out to find the jobs, so that is when we plan.
            workflow._prepare_dag = _preceded_by(self._plan, workflow._prepare_dag)
            # `--delete-all-output` calls no `onstart`.
            if not workflow.output_settings.dryrun:
                workflow.delete_output = _preceded_by(hold_folder, workflow.delete_output)

    def _plan(self) -> None:
        with plain_errors():
            self._invocation = invocation = Invocation(self._workflow)
        self._tasks = {task.output.stem: task for task in invocation.plan.graph.tasks.values()}
        self._machine = machine = invocation.machine
        if machine and machine.gpus and "gpu" not in self._workflow.global_resources:
            self._workflow.register_resource("gpu", machine.places)
        self._pending = Counter(artifact.step for artifact in invocation.work.pending)
        self._workflow.include(self._rules_for_files)

    def data_threads(self, wildcards: Any) -> int:
        """Reading the user's data takes the whole machine, so bad data stop a run before training.

        A download has been verified, and its reader must not wait until no other job runs.
        """
        return self._machine.cores if self._machine and not self._job(wildcards).inputs else 1

    def training_threads(self, wildcards: Any) -> int:
        """Its share of the cores. It is fixed at the start, since threads change the rounding."""
        if not self._machine or self._machine.gpus:
            return 1
        return max(self._machine.cores // max(self._pending["train"], 1), 1)

    def local_gpu(self, wildcards: Any) -> int:
        """On a cluster the profile asks for GPUs, and the login node's own do not count."""
        return 1 if self._machine and self._machine.gpus else 0

    def _job(self, wildcards: Any) -> Task | Order:
        with plain_errors():
            if not self._invocation:
                return Order.read(_stem(wildcards))
            if _stem(wildcards) not in self._tasks:
                raise PerturblabError(f"The studies of this config make no {_stem(wildcards)}.")
            return self._tasks[_stem(wildcards)]

    def _inputs(self, job: Task | Order) -> list[Artifact]:
        """A job that will not run must not depend on one that will, or Snakemake would run it."""
        if not self._invocation or job.output in self._invocation.work.pending:
            return job.inputs
        return [source for source in job.inputs if source in self._invocation.work.sound]

    def _marked(self, artifacts: list[Artifact]) -> list[str]:
        """Keys and receipts say what is stale, so file times must not."""
        pending = self._invocation.work.pending if self._invocation else set()
        return [str(a.path) if a in pending else ancient(str(a.path)) for a in artifacts]

    def made_by(self, *rules: str) -> PerJob:
        """An input function: those of a job's inputs that the given rules make."""

        def inputs(wildcards: Any) -> list[str]:
            return self._marked([a for a in self._inputs(self._job(wildcards)) if a.step in rules])

        return inputs

    def subject(self, wildcards: Any) -> str:
        return self._job(wildcards).subject

    def captions(self, wildcards: Any) -> dict[str, str]:
        """Of a rendered study's tables and figures, for `snakemake --report`."""
        with suppress(PerturblabError, KeyError):
            if self._invocation:
                return read_json(self._tasks[_stem(wildcards)].output.path / SUMMARY)["captions"]
        return {}

    def needs(self, target: str) -> PerJob:
        """An input function: the artifacts behind a target."""
        return lambda _: self._marked(self._invocation.needs(target)) if self._invocation else []

    def publication(self, target: str) -> PerJob:
        """The path of the note that says what `results/<name>/` is to hold."""
        return lambda _: str(self._invocation.publications[target].path) if self._invocation else ""

    @property
    def file_targets(self) -> list[str]:
        """The targets that name a table or the report."""
        if not (invocation := self._invocation):
            return []
        return [t for t in invocation.targets if is_result_file(t, invocation.plan.config)]

    def start(self) -> None:
        if not self._invocation:
            return
        announcement, countdown = self._invocation.start()
        if self._terminal:
            self._terminal.begin(announcement, countdown, is_local=bool(self._machine))
        else:
            self._workflow.logger_manager.logger.warning(announcement)
