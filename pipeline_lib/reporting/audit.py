"""Writes the audit of saved predictions: two CSV files and a page."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline_lib.files import write_bytes, write_json
from pipeline_lib.membership.audit.metrics import roc
from pipeline_lib.membership.audit.verdict import Audit
from pipeline_lib.reporting.formats import csv_text, render_table
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.style import Plot, panels, roc_curves
from pipeline_lib.reporting.tables import Row, Table

OUTPUTS = ("attacks.csv", "records.csv", "report.html", "audit.json")
MEASURES = {
    "accuracy": "Balanced accuracy",
    "auc": "AUC",
    "tpr_at_1pct_fpr": "TPR at 1% FPR",
    "tpr_at_0.1pct_fpr": "TPR at 0.1% FPR",
}
ATTACKERS = (
    "The attacker has only the predicted and true labels; or also a shadow model trained on other "
    "records; or reference models trained on halves of these; or the true membership of half of "
    "them. The control learns from shuffled membership and should score at chance."
)


def _table(result: Audit) -> Table:
    def cells() -> Iterator[Row]:
        for row in result.attacks.to_dict("records"):
            for field, name in MEASURES.items():
                keys = {"attacker": row["attacker"], "attack": row["attack"], "measure": name}
                yield (
                    keys | {"value": row[field]} | {e: row[f"{field}_{e}"] for e in ("low", "high")}
                )

    caption = f"{ATTACKERS} Unresolved: too few non-members for that rate."
    return Table.of("attacks", "Every attack", caption, ["attacker", "attack", "measure"], cells())


def _roc(result: Audit) -> bytes:
    figure, (axes,) = panels(1, height=4.2)
    figure.set_figwidth(7)
    lines = {outcome.attack: roc(outcome.score, result.member)[:2] for outcome in result.outcomes}
    roc_curves(axes, lines, int((~result.member).sum()))
    figure.legend(loc="outside right center")
    return Plot("roc", "", figure).encoded("png")


def write_audit(result: Audit, keys: pd.DataFrame, name: str, folder: Path) -> None:
    """`keys` identify each record in the user's file."""
    records = keys.assign(member=result.member.astype(np.int8), risk=result.risk)
    exposed = records[result.member].nlargest(20, "risk").drop(columns="member")
    page = render(
        "audit.html",
        name=name,
        members=f"{result.member.sum():,}",
        others=f"{(~result.member).sum():,}",
        leaks=result.leaks,
        verdict=result.verdict.splitlines(),
        attacks=render_table(_table(result), "")["html"],
        roc=_roc(result),
        exposed=exposed.assign(risk=exposed.risk.map("{:.3f}".format)),
    )
    for file, text in zip(
        OUTPUTS, [csv_text(result.attacks), csv_text(records), page], strict=False
    ):
        write_bytes(folder / file, text.encode())
    summary = {"leaks": result.leaks, "leak": result.leak, "skipped": result.skipped}
    write_json(folder / OUTPUTS[-1], summary)
