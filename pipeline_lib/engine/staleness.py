"""Which jobs have to run. Keys say what an artifact should be, and receipts what it is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph, Task
from pipeline_lib.engine.receipts import checksum
from pipeline_lib.errors import PerturblabError


@dataclass(frozen=True)
class Work:
    pending: set[Artifact]
    """The outputs of the jobs that have to run."""
    sound: set[Artifact]
    """Those that are there, whole, and stay as they are."""
    damaged: list[Artifact]


def _is_whole(task: Task, graph: Graph) -> bool:
    try:
        return bool(task.receipt and task.receipt.checksum == checksum(task.output, graph.hashes))
    except (PerturblabError, KeyError):
        return False


def _input_was_replaced(task: Task, graph: Graph) -> bool:
    """Perhaps by a run under another config, which knew nothing of this artifact."""
    read = task.receipt.inputs if task.receipt else {}
    receipts = {source.stem: graph.tasks[source].receipt for source in task.inputs}
    return any(found and found.checksum != read.get(stem) for stem, found in receipts.items())


def find_work(
    graph: Graph, targets: Collection[Artifact], is_forced: Callable[[Artifact], bool]
) -> Work:
    tasks = graph.behind(targets)
    whole = {task.output for task in tasks if _is_whole(task, graph)}
    pending: set[Artifact] = set()
    for task in tasks:
        lacking = task.output not in whole and (
            not task.spec.step.is_data or task.output in targets
        )
        follows = not pending.isdisjoint(task.inputs)
        if lacking or follows or is_forced(task.output) or _input_was_replaced(task, graph):
            pending.add(task.output)
    for task in reversed(tasks):  # Data are read again only for a job that runs anyway.
        if task.output in pending:
            pending.update(source for source in task.inputs if source not in whole)
    damaged = [
        task.output
        for task in tasks
        if task.receipt and task.output in pending - whole and task.output.path.exists()
    ]
    return Work(pending, whole - pending, damaged)
