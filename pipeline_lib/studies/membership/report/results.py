"""Turns the stored results into the numbers that tables, claims and figures share."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pipeline_lib.audit.catalogue import ATTACKS
from pipeline_lib.audit.metrics import Z, balanced_accuracy
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.files import read_json
from pipeline_lib.reporting.tables import Row, Table, over_repeats
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.membership import specs


def _mean(values: np.ndarray) -> Row:
    value, half = values.mean(), Z * values.std(ddof=1) / np.sqrt(len(values))
    return {"value": value, "low": max(value - half, 0), "high": value + half}


def _count(marks: np.ndarray) -> Row:
    return {"value": marks.sum(), "unit": "count"}


def over_splits(splits: list[dict[str, Any]], field: str) -> Row:
    """Splits share their records, so their spread hides the chance in which records those are.

    Each split's own interval covers that, and their mean is no less certain than one of them.
    """
    low, high = (
        np.array([split[f"{field}_{end}"] for split in splits], float).mean()
        for end in ("low", "high")
    )
    return over_repeats([split[field] for split in splits]) | {"low": low, "high": high}


class Results:
    def __init__(self, declared: dict[str, specs.MembershipTable]) -> None:
        self.declared, self._json, self._arrays = declared, cache(read_json), cache(load_arrays)

    def of_defence(self, audit: Artifact, position: int) -> dict[str, Any]:
        return self._json(audit.path)["defences"][position]

    def _fits(self, measure: specs.FitAccuracy) -> list[Row]:
        """By repeat."""
        runs = [self._json(fit.file.path)["runs"][fit.position] for fit in measure.fits]
        field = "vote_accuracy" if measure.by_vote else "accuracy"
        return [
            {"accuracy": run[field], "collapsed": run["collapsed"], "target": fit.target}
            for fit, run in zip(measure.fits, runs, strict=True)
        ]

    def _of_release(self, measure: specs.OfRelease, file: Artifact) -> Row:
        release, position = self._arrays(file.path), measure.budget_position
        defended, plain = release["defended"][position], release["plain"]
        match measure.name:
            case "model accuracy":
                return _mean((plain.argmax(1) == release["label"])[~release["member"]])
            case "own attack accuracy":
                found = balanced_accuracy(release["own_attack"][position], release["member"])
                return dict(zip(("value", "low", "high"), found, strict=True))
            case "expected distortion":
                return _mean(release["expected_distortion"][position])
            case "actual distortion":
                return _mean(np.abs(defended - plain).sum(1, dtype=float))
            case "changed labels":
                return _count(defended.argmax(1) != plain.argmax(1))
            case "undefended records":
                return _count(~release["noise_found"])
            case "records with noise":
                return _count((defended != plain).any(1))

    def _over_targets(self, measure: specs.OfRelease) -> Row:
        """One target's interval covers its records. That of several covers their choice too."""
        first, *others = rows = [self._of_release(measure, file) for file in measure.releases]
        values = [row["value"] for row in rows]
        if not others or first.get("unit") == "count":
            return first | {"value": sum(values)}
        row = over_repeats(values, (0, 1 if measure.name.endswith("accuracy") else 2))
        return {field: row[field] for field in ("value", "low", "high")}

    def _strongest(self, measure: specs.Strongest) -> Row:
        splits = [self.of_defence(a, measure.defence_position)["attacks"] for a in measure.audits]
        rows = {name: over_splits([s[name] for s in splits], measure.field) for name in ATTACKS}
        name = max(rows, key=lambda name: rows[name]["value"])
        if measure.shows_queries:
            return {"value": splits[0][name]["queries"], "unit": "count"}
        return {field: rows[name][field] for field in ("value", "low", "high")} | {"attack": name}

    def _fields(self, measure: specs.Measure) -> Row:
        match measure:
            case specs.FitAccuracy():
                fits, targets = self._fits(measure), [fit.target for fit in measure.fits]
                row = over_repeats([fit["accuracy"] for fit in fits], clusters=targets)
                return row | {"collapsed": sum(fit["collapsed"] for fit in fits)}
            case specs.OfRelease():
                return self._over_targets(measure)
            case specs.OfAudit():
                splits = [self.of_defence(a, measure.defence_position) for a in measure.audits]
                row = over_splits([s[measure.part][measure.name] for s in splits], measure.field)
                return {name: row[name] for name in row if measure.with_spread or name != "sd"}
            case specs.Strongest():
                return self._strongest(measure)
            case specs.Utility():
                utility = self.of_defence(measure.audit, measure.defence_position)["utility"]
                return {"value": utility[measure.field]}

    def table(self, id: str) -> Table:
        return Table.filled(id, self.declared[id], self._fields)

    def repeats(self, id: str) -> pd.DataFrame:
        """One of the slides' tables, with a row for each cell and repeat."""
        declared = self.declared[id]
        return pd.DataFrame(
            dict(zip(declared.keys, labels, strict=True)) | fit | {"repeat": repeat}
            for labels, measure in declared.cells
            if isinstance(measure, specs.FitAccuracy)
            for repeat, fit in enumerate(self._fits(measure))
        )
