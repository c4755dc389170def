"""The audit of saved predictions as two CSV files and a page."""

import numpy as np
import pandas as pd

from pipeline_lib.audit.catalogue import ATTACKERS_IN_WORDS, MEASURES
from pipeline_lib.audit.metrics import roc
from pipeline_lib.audit.verdict import Audit
from pipeline_lib.reporting.declared import DeclaredTable
from pipeline_lib.reporting.formats import csv_text, render_table
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.style import Plot, panels, roc_curves
from pipeline_lib.reporting.tables import Row, Table


def _table(result: Audit) -> Table:
    declared = DeclaredTable[Row](
        title="Every attack",
        caption=f"{ATTACKERS_IN_WORDS} Unresolved: too few non-members for that rate.",
        keys=["attacker", "attack", "measure"],
        cells=[
            (
                (row["attacker"], row["attack"], name),
                {"value": row[field], "low": row[f"{field}_low"], "high": row[f"{field}_high"]},
            )
            for row in result.attacks.to_dict("records")
            for field, name in MEASURES.items()
        ],
    )
    return Table.filled("attacks", declared, dict)


def _roc(result: Audit) -> bytes:
    figure, (axes,) = panels(1, height=4.2)
    figure.set_figwidth(7)
    lines = {outcome.attack: roc(outcome.score, result.member)[:2] for outcome in result.outcomes}
    roc_curves(axes, lines, int((~result.member).sum()))
    figure.legend(loc="outside right center")
    return Plot("roc", "", figure).encoded("png")


def render_audit(result: Audit, keys: pd.DataFrame, name: str) -> dict[str, bytes]:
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
    return {
        "attacks.csv": csv_text(result.attacks).encode(),
        "records.csv": csv_text(records).encode(),
        "report.html": page.encode(),
    }
