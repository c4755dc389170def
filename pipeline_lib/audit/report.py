"""An audit as tables, a summary and a page. Only records.csv names individuals."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from pipeline_lib.audit import wording
from pipeline_lib.audit.bounds import EPSILON_CONFIDENCE
from pipeline_lib.audit.catalogue import ATTACK_TERMS, ATTACKERS, ATTACKERS_IN_WORDS, MEASURES
from pipeline_lib.audit.result import Findings
from pipeline_lib.audit.wording import Gate
from pipeline_lib.reporting.declared import DeclaredTable, Labels
from pipeline_lib.reporting.formats import csv_text, table_html
from pipeline_lib.reporting.glossary import Glossary
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.style import Plot, panels, roc_curves
from pipeline_lib.reporting.tables import Row, Table

SHOWN_SUBGROUPS = 40


@dataclass(frozen=True)
class Occasion:
    """What it takes to repeat an audit."""

    name: str
    inputs: list[dict[str, str]]
    """The role, name and SHA-256 of each file."""
    reading: str
    """How the audited file was understood."""
    gate: Gate
    seed: int

    @classmethod
    def of_queries(cls, name: str, *, references: int, seed: int) -> "Occasion":
        """An audit that read no file of predictions."""
        reading = f"The model was queried beside {references} reference models."
        return cls(name, [], reading, gate=Gate(), seed=seed)


def estimate_of(attack: Row, field: str) -> Row:
    return {"value": attack[field], "low": attack[f"{field}_low"], "high": attack[f"{field}_high"]}


def attack_cells(attacks: pd.DataFrame) -> list[tuple[Labels, Row]]:
    """By attacker, attack and measure."""
    rows: Any = attacks.to_dict("records")
    return [
        ((row["attacker"], row["attack"], name), estimate_of(row, field))
        for row in sorted(rows, key=lambda row: ATTACKERS.index(row["attacker"]))
        for field, name in MEASURES.items()
    ]


def _attacks_html(result: Findings) -> str:
    declared = DeclaredTable[Row](
        title="Every attack",
        caption=f"{ATTACKERS_IN_WORDS} Unresolved: too few non-members for that rate.",
        keys=["attacker", "attack", "measure"],
        cells=attack_cells(result.attacks),
    )
    table = Table.filled("attacks", declared, dict)
    return table_html(table, terms=Glossary(ATTACK_TERMS).new_in(*table.words))


def _roc(result: Findings, limit: float | None) -> bytes:
    figure, (axes,) = panels(1, height=4.2)
    figure.set_figwidth(7)
    roc_curves(axes, result.curves, result.sizes[1])
    if limit is not None and limit < 1:
        rates = np.geomspace(1e-5, 1, 200)
        allowed = ndtr(ndtri(rates) + np.sqrt(2) * ndtri(limit))
        axes.fill_between(rates, rates, allowed, color="0.88", lw=0, label=f"within AUC {limit:g}")
    figure.legend(loc="outside right center")
    return Plot("roc", "", figure).encoded("png")


def summarise(result: Findings, occasion: Occasion) -> dict[str, Any]:
    gate = occasion.gate
    measure, members, others = result.quality or (None, None, None)
    return {
        "leaks": result.leaks,
        "leak": result.leak,
        "gate": {"fail_above": gate.auc, "epsilon": gate.epsilon, "passed": gate.passes(result)},
        "epsilon": {
            "lower_bound": result.epsilon,
            "confidence": EPSILON_CONFIDENCE,
            "delta": result.delta,
        },
        "exposed": int(result.exposed.sum()),
        "model": {"measure": measure, "members": _finite(members), "non_members": _finite(others)},
        "skipped": result.skipped,
        "notes": [*result.doubts, *result.notes],
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": version("perturblab"),
        "seed": occasion.seed,
        "inputs": occasion.inputs,
    }


def _finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return value if value is not None and np.isfinite(value) else None


def render_audit(
    result: Findings, keys: pd.DataFrame, occasion: Occasion, summary: dict[str, Any]
) -> dict[str, bytes]:
    """`keys` identify each record in the user's files."""
    member, exposed = result.member.astype(np.int8), result.exposed.astype(np.int8)
    worst = result.subgroups.sort_values(["leaks", "auc"], ascending=False)
    page = render(
        "audit.html",
        occasion=occasion,
        summary=summary,
        result=result,
        finding=wording.finding(result),
        plain=[
            *result.doubts,
            wording.harm(result),
            *wording.quality(result),
            *wording.subgroups(result),
        ],
        checks=list(occasion.gate.checks(result)),
        advice=list(wording.advice(result)),
        epsilon=wording.epsilon(result),
        notes=[*result.notes, *wording.not_run(result)],
        subgroups=worst.head(SHOWN_SUBGROUPS).sort_index().to_dict("records"),
        attacks=_attacks_html(result),
        roc=_roc(result, occasion.gate.auc),
    )
    tables = {
        "attacks.csv": result.attacks,
        "subgroups.csv": result.subgroups,
        "records.csv": keys.assign(member=member, risk=result.risk, exposed=exposed),
    }
    files = {name: csv_text(table).encode() for name, table in tables.items()}
    return files | {"report.html": page.encode()}
