"""`perturblab cache`: the cache's size, and what the kept configs can do without."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path

from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_layers
from pipeline_lib.engine import housekeeping
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.launch.targets import Plan, Request
from pipeline_lib.studies.registry import STUDIES


def show_size() -> None:
    entries = housekeeping.entries()
    for folder, group in groupby(entries, lambda path: path.parent.name):
        paths = list(group)
        print(f"{folder:22}{len(paths):6}{housekeeping.size(paths) / 1e6:12,.1f} MB")
    print(f"{'total':28}{housekeeping.size(entries) / 1e6:12,.1f} MB")


def _graph(files: list[Path]) -> Graph:
    plan = Plan(validate(read_layers(files)))
    for study in plan.config.studies:
        plan.outputs(Request(study))
    for study in STUDIES:  # A study that is not listed may still have been made as a target.
        with suppress(PerturblabError):
            plan.outputs(Request(study))
    return plan.graph


def prune(kept: dict[str, list[Path]], delete: bool) -> None:
    """`kept` has the files of each config to keep, by the name that the user gave it."""
    with housekeeping.lock_folder():
        graphs = {name: _graph(files) for name, files in kept.items()}
        files = housekeeping.unneeded(list(graphs.values()))
        for name, graph in graphs.items():
            if files and housekeeping.matches_nothing(graph):
                problem = (
                    f"The cache holds no result of {name}. Has it been edited, or the code or the "
                    "data, since it ran? Run it first, or leave it out of --keep."
                )
                if delete:
                    raise PerturblabError(f"{problem} Nothing was deleted.")
                print(problem)
        amount = f"{len(files)} files, {housekeeping.size(files) / 1e6:,.1f} MB"
        if delete:
            housekeeping.remove(files)
        print(f"Deleted {amount}." if delete else f"--prune would delete {amount}.")
