"""`perturblab cache`: the cache's size, and what the kept configs can do without."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_layers
from pipeline_lib.engine import housekeeping
from pipeline_lib.engine.artifact import CACHE
from pipeline_lib.errors import PerturblabError
from pipeline_lib.launch.targets import Plan, Request
from pipeline_lib.studies.registry import STUDIES


def show_size() -> None:
    entries = housekeeping.entries()
    for folder, group in groupby(entries, lambda path: path.parent.name):
        paths = list(group)
        print(f"{folder:22}{len(paths):6}{housekeeping.size(paths) / 1e6:12,.1f} MB")
    print(f"{'total':28}{housekeeping.size(entries) / 1e6:12,.1f} MB")


def _planned(files: list[Path]) -> Plan:
    plan = Plan(validate(read_layers(files)))
    for study in plan.config.default_studies:
        plan.outputs(Request(study))
    for study in STUDIES:  # A study that is not listed may still have been made as a target.
        with suppress(PerturblabError):
            plan.outputs(Request(study))
    return plan


def _doubts(plans: dict[str, Plan], unneeded: list[Path]) -> Iterator[str]:
    """Signs that a kept config is no longer the one that made the cache."""
    cause = "Has the config, the code or the data changed since it ran? Run it first, or leave it"
    for name, plan in plans.items():
        if housekeeping.holds_none_of(plan.graph.tasks.values()):
            yield f"The cache holds no result of {name}. {cause} out of --keep."
    steps_to_lose = {file.relative_to(CACHE).parts[0] for file in unneeded}
    for study in STUDIES:
        tasks = [
            task
            for plan in plans.values()
            if study in plan.config.default_studies
            for task in plan.graph.behind(plan.results([Request(study)]))
            if not task.spec.step.is_data
        ]
        if steps_to_lose & {t.output.step for t in tasks} and housekeeping.holds_none_of(tasks):
            yield f"No result of the {study} study would be left. {cause} out of `studies`."


def prune(kept: dict[str, list[Path]], delete: bool) -> None:
    """`kept` has the files of each config to keep, by the name that the user gave it."""
    with housekeeping.lock_folder():
        plans = {name: _planned(files) for name, files in kept.items()}
        files = housekeeping.unneeded([plan.graph for plan in plans.values()])
        amount = f"{len(files)} files, {housekeeping.size(files) / 1e6:,.1f} MB"
        doubt = next(_doubts(plans, files), None) if files else None
        if not delete:
            print(f"--prune would delete {amount}." + (f" But it stops: {doubt}" if doubt else ""))
        elif doubt:
            raise PerturblabError(f"{doubt} Nothing was deleted.")
        else:
            housekeeping.remove(files)
            print(f"Deleted {amount}.")
