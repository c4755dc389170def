"""One call of Snakemake, where it was typed: its plan, its pending work, and its start."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_layers
from pipeline_lib.engine.artifact import Artifact, side_file
from pipeline_lib.engine.housekeeping import lock_folder
from pipeline_lib.engine.staleness import find_work
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware.cores import usable
from pipeline_lib.launch.estimate import Countdown, seconds_left, time_left, work_left
from pipeline_lib.launch.local import LocalMachine
from pipeline_lib.launch.slurm import count_preemption_as_failure
from pipeline_lib.launch.targets import ALL, Plan, requests_of
from pipeline_lib.studies.registry import STUDIES


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends Snakemake with the message alone. It would print any exception with a traceback."""
    try:
        yield
    except (PerturblabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)


def hold_folder() -> None:
    """Keeps other runs out until this process ends."""
    with plain_errors():
        atexit.register(lock_folder().release)


def _targets(settings: Any) -> list[str]:
    """Snakemake also makes a target of each rule that is named after --forcerun or --until."""
    named = {*settings.forcerun, *settings.until} & {ALL, *STUDIES}
    return sorted({*(settings.targets or [ALL]), *named})


class Invocation:
    """`workflow` is Snakemake's own object. Nothing but the index of hashes is written here."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, given = workflow, workflow.config_settings
        layers = read_layers(
            given.configfiles, given.config_args, with_base=not given.replace_workflow_config
        )
        self.plan = Plan(config := validate(layers))
        cores = workflow.resource_settings.cores or 1
        self.machine = None if workflow.non_local_exec else LocalMachine(config.compute, cores)
        """None on a cluster."""
        self.targets = {t: requests_of(t, config) for t in _targets(workflow.dag_settings)}
        self._needs = {target: self._find_needs(target) for target in self.targets}
        self.publications = {t: self.plan.publication(asked) for t, asked in self.targets.items()}
        wanted = {artifact for needs in self._needs.values() for artifact in needs}
        self.work = find_work(self.plan.graph, wanted, self._is_forced)
        self.plan.graph.hashes.save()
        self._redo_outdated_files()

    def _find_needs(self, target: str) -> list[Artifact]:
        """All but the data, which are fetched and read again only if a job needs them."""
        results = self.plan.results(self.targets[target])
        ends = [file] if (file := self.plan.cached_file(target)) else results
        tasks = self.plan.graph.behind(ends)
        return [task.output for task in tasks if not task.spec.step.is_data or task.output in ends]

    def needs(self, target: str) -> list[Artifact]:
        return self._needs.get(target, [])

    def _is_forced(self, artifact: Artifact) -> bool:
        settings = self._workflow.dag_settings
        named = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        paths = {Path(os.path.relpath(name)) for name in named}
        return settings.forceall or artifact.step in named or artifact.path in paths

    def _redo_outdated_files(self) -> None:
        """Snakemake takes a file that exists for up to date, unless it is told otherwise."""
        outdated = [
            str(task.output.path)
            for task in self.plan.graph.behind(self.work.pending)
            if task.output in self.work.pending and task.output.path.exists()
            if self.work.pending.isdisjoint(task.inputs)  # Snakemake follows on from these.
        ]
        settings = self._workflow.dag_settings
        settings.forcerun = {*settings.forcerun, *outdated}

    def start(self) -> tuple[str, Countdown]:
        """Takes the folder, writes the orders of the jobs to run, and returns what to announce."""
        hold_folder()
        graph, jobs = self.plan.graph, self._workflow.dag.needrun_jobs()
        outputs = {Artifact(path=file) for job in jobs for file in job.output}
        pending = [task for task in graph.tasks.values() if task.output in outputs]
        with plain_errors():
            # A cluster job looks up the orders of its inputs too.
            for task in graph.behind(outputs):
                if task.output in outputs or not side_file("specs", task.output.stem).exists():
                    graph.write_order(task, self.plan.config.compute.device)
            for publication in self.publications.values():
                publication.write()

        lines = [f"{each.path} is damaged, and will be made again." for each in self.work.damaged]
        lines.append(work_left(pending))
        countdown = Countdown(dict.fromkeys((task.output for task in pending), 1))
        if not self.machine:
            count_preemption_as_failure()
        elif pending:
            with plain_errors():
                survey, count = self.machine.get_ready(graph, pending), usable(self.machine.cores)
            if survey:
                lines.append(time_left(survey, pending, count))
                prices = dict(zip((task.output for task in pending), survey.prices, strict=True))
                countdown = Countdown(prices, seconds_left(survey, pending, count))
        steps = {task.output.step for task in pending}
        for planned in self.plan.planned.values():
            lines += [notice for step, notice in planned.notices.items() if step in steps]
        return "\n".join(dict.fromkeys(lines)), countdown
