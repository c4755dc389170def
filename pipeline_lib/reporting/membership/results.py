"""Gathers the membership study's stored results into frames."""

import pandas as pd

from pipeline_lib.cache.job import Job
from pipeline_lib.config.membership import Membership
from pipeline_lib.files import read_json
from pipeline_lib.membership.experiments import cells_by_table, repeats_of
from pipeline_lib.membership.recipe import Recipe
from pipeline_lib.storage import load_arrays


class Results:
    def __init__(self, study: Membership, job: Job) -> None:
        self.study, self.release = study, load_arrays(job.inputs["release"])
        runs: dict[tuple[Recipe, float], list[dict[str, float]]] = {}
        for path in job.many("fits"):
            for run in read_json(path)["runs"]:
                runs.setdefault((Recipe(**run["recipe"]), run["budget"]), []).append(run)
        # By table, a row per cell and repeat.
        self.fits = {
            table: pd.DataFrame(
                cell.keys
                | {
                    "repeat": repeat,
                    "accuracy": run["vote_accuracy" if cell.vote else "accuracy"],
                    "collapsed": run["collapsed"],
                }
                for cell in cells
                for repeat, run in enumerate(
                    runs[cell.recipe, cell.budget][: repeats_of(table, study)]
                )
            )
            for table, cells in cells_by_table(study).items()
        }
        audits = [read_json(path) for path in job.many("audit")]
        self.attacks, self.utility, self.curves = (
            pd.DataFrame(row for audit in audits for row in audit[part])
            for part in ("attacks", "utility", "curves")
        )
        self.fpr = audits[0]["fpr"]
        self.budgets = [f"{budget:g}" for budget in study.budgets]
