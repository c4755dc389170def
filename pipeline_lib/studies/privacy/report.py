"""Which defence should be shipped: the table, the figure and the finding in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pipeline_lib.audit.catalogue import ATTACK_TERMS, LABELS, LEAK_TERMS, MEASURES
from pipeline_lib.audit.report import attack_cells, estimate_of
from pipeline_lib.reporting.declared import DeclaredTable, Labels
from pipeline_lib.reporting.style import GREY, Plot, look, panels
from pipeline_lib.reporting.tables import Row, Table

TPR = "tpr_at_1pct_fpr"
CHANCE = {TPR: 0.01, "auc": 0.5}
TERMS = {
    **LEAK_TERMS,
    **ATTACK_TERMS,
    "[Ee]psilon": "Epsilon limits how much one record can change a model; smaller is more private.",
    "DP-SGD": "DP-SGD trains with clipped and noisy gradients, and so guarantees an epsilon.",
}


@dataclass(frozen=True)
class Audited:
    """One defence."""

    name: str
    attacks: pd.DataFrame
    """The last row is the control."""
    accuracy: Row
    is_guessing: bool
    """Whether always naming the commonest class could be as accurate."""
    leaks: bool
    epsilon_bound: float
    claimed_epsilon: float | None
    undefended: float | None
    """The share of the records to which MemGuard added no noise."""

    @property
    def measure(self) -> str:
        """The AUC stands in where the non-members are too few to resolve the rate."""
        return TPR if self.attacks[TPR].notna().all() else "auc"

    def strongest(self, measure: str, attacker: str | None = None) -> dict[Any, Any]:
        attacks = self.attacks.iloc[:-1]
        attacks = attacks[attacks.attacker == attacker] if attacker else attacks
        return attacks.loc[attacks[measure].fillna(0).idxmax()].to_dict()


def _measure(audits: list[Audited]) -> str:
    return TPR if all(audit.measure == TPR for audit in audits) else "auc"


def _tradeoff_cells(audit: Audited, measure: str) -> Iterator[tuple[str, Row]]:
    def strongest(field: str, attacker: str | None = None) -> Row:
        row = audit.strongest(field, attacker)
        return estimate_of(row, field) | ({} if pd.isna(row[field]) else {"attack": row["attack"]})

    yield "model accuracy", audit.accuracy
    yield MEASURES[TPR], strongest(TPR)
    yield "queries", {"value": audit.strongest(measure)["queries"], "unit": "count"}
    yield "AUC", strongest("auc")
    yield "AUC from labels", strongest("auc", LABELS)
    yield "epsilon at least", {"value": audit.epsilon_bound}
    if audit.claimed_epsilon is not None:
        yield "epsilon claimed", {"value": audit.claimed_epsilon}


def tradeoff(audits: list[Audited]) -> Table:
    measure = _measure(audits)
    cells: list[tuple[Labels, Row]] = [
        ((audit.name, column), cell)
        for audit in audits
        for column, cell in _tradeoff_cells(audit, measure)
    ]
    declared = DeclaredTable[Row](
        title="Which defence to ship",
        caption="Accuracy is on the non-members. Guessing gives a TPR of 0.01, and an AUC of "
        "0.5. Each figure is that of the strongest attack, which is picked on the same records and "
        "so runs a little high where nothing leaks. “AUC from labels” is that of an attacker who "
        "sees no scores and knows nobody's membership. Queries are for each record, by the attack "
        f"with the highest {MEASURES[measure]}. The bound on differential privacy's epsilon is "
        "at the 95% level, and refutes a claim below it. The next table explains the attacks.",
        keys=["defence", "measure"],
        cells=cells,
    )
    return Table.filled("tradeoff", declared, dict)


def every_attack(audits: list[Audited]) -> Table:
    declared = DeclaredTable[Row](
        title="Every attack on each defence",
        caption="The control learns from shuffled membership, and should score at chance. "
        "Where a defence gives only a label, attacks on scores read it as a score of 1. "
        "Unresolved: too few non-members for that rate.",
        keys=["defence", "attack", "measure"],
        cells=[
            ((audit.name, attack, measure), cell | {"attacker": attacker})
            for audit in audits
            for (attacker, attack, measure), cell in attack_cells(audit.attacks)
        ],
    )
    return Table.filled("privacy_attacks", declared, dict)


def figure(audits: list[Audited]) -> Plot:
    (plot, (axes,)), measure = panels(1, height=max(4.2, 0.22 * len(audits))), _measure(audits)
    plot.set_figwidth(8)
    for number, audit in enumerate(audits):
        x, y = audit.accuracy, estimate_of(audit.strongest(measure), measure)
        errors = {
            name: [[row["value"] - row["low"]], [row["high"] - row["value"]]]
            for name, row in (("xerr", x), ("yerr", y))
        }
        label = audit.name[:45]
        axes.errorbar(x["value"], y["value"], **errors, lw=0.8, ms=7, label=label, **look(number))
    axes.axhline(CHANCE[measure], color=GREY, ls=":")
    axes.set(xlabel="model accuracy", ylabel=f"the strongest attack's {MEASURES[measure]}")
    plot.legend(loc="outside right center")
    caption = (
        "Accuracy against the leak, with 95% intervals. Lower and further right is better, and the "
        "dotted line is guessing."
    )
    return Plot("tradeoff", caption, plot)


def _in_words(audit: Audited, measure: str) -> str:
    value = audit.strongest(measure)[measure]
    leak = f"an attack has an AUC of {value:.3f}"
    if measure == TPR:
        leak = f"an attack names {value:.1%} of the members while it wrongly names 1% of the others"
    leak = leak if audit.leaks else "no leak was found"
    return (
        f"With the defence “{audit.name}”, {leak}, and accuracy is {audit.accuracy['value']:.1%}."
    )


def findings(audits: list[Audited]) -> Iterator[str]:
    """The first defence listed, and each other that none beats on both counts."""
    measure = _measure(audits)

    def leak(audit: Audited) -> float:
        return audit.strongest(measure)[measure] if audit.leaks else CHANCE[measure]

    front: list[Audited] = []
    for audit in sorted(audits, key=lambda audit: (-audit.accuracy["value"], leak(audit))):
        if not audit.is_guessing and (not front or leak(audit) < leak(front[-1])):
            front.append(audit)
    yield _in_words(audits[0], measure)
    yield from (_in_words(audit, measure) for audit in front if audit is not audits[0])
    if front and len(audits) > 1:
        names = " or ".join(f"“{audit.name}”" for audit in front)
        yield (
            f"The best choice is {names}: no other was both more accurate and less leaky. The "
            "report's intervals show which differences could be chance."
        )
    for audit in audits:
        if audit.is_guessing:
            yield (
                f"With “{audit.name}”, the model is not clearly more accurate than always naming "
                "the commonest class. Check its labels, and how it is trained."
            )
        if (audit.undefended or 0) > 0.05:
            yield f"With “{audit.name}”, {audit.undefended:.0%} of the records got no noise."
        if audit.claimed_epsilon is not None and audit.epsilon_bound > audit.claimed_epsilon:
            yield f"With “{audit.name}”, epsilon is at least {audit.epsilon_bound:.2f} instead."
