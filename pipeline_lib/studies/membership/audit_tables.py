"""Declares the tables of MemGuard itself, of the audit and of the other defences."""

from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

from pipeline_lib.audit import catalogue
from pipeline_lib.audit.catalogue import (
    ATTACKERS,
    ATTACKS,
    CONTROL,
    KNOWN,
    LABELS,
    MEASURES,
    SHADOW,
)
from pipeline_lib.reporting.declared import Labels
from pipeline_lib.studies.membership.experiments import Experiments, memguard
from pipeline_lib.studies.membership.slides_tables import PUBLISHED
from pipeline_lib.studies.membership.specs import (
    Measure,
    MembershipTable,
    OfAudit,
    OfRelease,
    ReleaseMeasure,
    Strongest,
    Utility,
)

Cells = list[tuple[Labels, Measure]]


def memguard_itself(experiments: Experiments) -> MembershipTable:
    releases, whose = [shuffle.release for shuffle in experiments.shuffles], "one target"
    if len(releases) > 1:
        whose = f"each of {len(releases)} targets: counts are totals, and the rest are means"
    return MembershipTable(
        title="MemGuard",
        caption=f"On the {2 * experiments.study.members:,} audited records of {whose}. "
        "Distortion is L1. "
        "Undefended records are those for which MemGuard found no noise. The own attack knows only "
        "a shadow model. Any published figures are those of MemGuard's original code.",
        keys=["budget", "measure"],
        cells=[
            (
                (f"{budget:g}", name),
                OfRelease(releases=releases, budget_position=n, name=name),
            )
            for n, budget in enumerate(experiments.study.budgets)
            for name in get_args(ReleaseMeasure)
        ],
    ).cite(PUBLISHED, "memguard")


def _by_budget(
    experiments: Experiments,
    rows: dict[Labels, str],
    *,
    part: Literal["attacks", "best"],
    field: str,
) -> Cells:
    """`rows` gives the attack, or the attacker, that each row shows."""
    measure = partial(OfAudit, audits=experiments.audits, part=part, field=field)
    return [
        (
            (*labels, f"{budget:g}"),
            measure(defence_position=experiments.position(memguard(budget)), name=name),
        )
        for budget in experiments.study.budgets
        for labels, name in rows.items()
    ]


def _splits(experiments: Experiments) -> str:
    repeats = experiments.study.repeats
    return f"Mean ± standard deviation over {repeats} splits of one target's records."


def every_attack(experiments: Experiments, field: str) -> MembershipTable | None:
    """None where the tested non-members are too few to resolve the rate."""
    false_positives = experiments.study.members // 2 * catalogue.LOW_RATES.get(field, 1)
    if false_positives < catalogue.FEWEST_FALSE_POSITIVES:
        return None
    rows: dict[Labels, str] = {(attacker, name): name for name, attacker in ATTACKS.items()}
    rows[KNOWN, CONTROL] = CONTROL
    return MembershipTable(
        title=f"Audit: {MEASURES[field]}",
        caption=f"{MEASURES[field]} by MemGuard's budget. {_splits(experiments)} "
        f"{catalogue.ATTACKERS_IN_WORDS}",
        keys=["attacker", "attack", "budget"],
        cells=_by_budget(experiments, rows, part="attacks", field=field),
    )


def best_attacks(experiments: Experiments) -> MembershipTable:
    cells: Cells = []
    for field, name in MEASURES.items():
        rows: dict[Labels, str] = {(name, attacker): attacker for attacker in ATTACKERS}
        cells += _by_budget(experiments, rows, part="best", field=field)
    return MembershipTable(
        title="Audit: each attacker's best",
        caption="By budget. Each weaker attacker's best attack is chosen on the training half of "
        f"each split, among her own and weaker ones; the last always uses the stack. "
        f"{_splits(experiments)} Unresolved: too few non-members for that rate.",
        keys=["measure", "attacker", "budget"],
        cells=cells,
    )


def defences(experiments: Experiments) -> MembershipTable:
    best = partial(OfAudit, audits=experiments.audits, part="best", with_spread=False)
    strongest = partial(Strongest, audits=experiments.audits)
    columns: dict[str, Callable[..., Measure]] = {
        "label attack accuracy": partial(best, name=LABELS, field="accuracy"),
        "shadow attack accuracy": partial(best, name=SHADOW, field="accuracy"),
        "stack accuracy": partial(best, name=KNOWN, field="accuracy"),
        "stack AUC": partial(best, name=KNOWN, field="auc"),
        "strongest accuracy": partial(strongest, field="accuracy"),
        "queries": partial(strongest, field="accuracy", shows_queries=True),
        "strongest AUC": partial(strongest, field="auc"),
    }
    for field in ("model accuracy", "Brier score", "L1 distortion", "share undefended"):
        columns[field] = partial(Utility, audit=experiments.audits[0], field=field)
    return MembershipTable(
        title="Defences: leak and utility",
        caption="Leak: the best attack on labels alone, which may ask for "
        f"{experiments.study.audit.queries:,} about each record; the best with a shadow model; the "
        "stacked attack; and the strongest of all, with its queries for each record. These are "
        f"means over {experiments.study.repeats} splits. Utility: on the audited non-members, the "
        "same in every split. Undefended ones get their plain scores.",
        keys=["defence", "measure"],
        cells=[
            ((defence, column), measure(defence_position=position))
            for column, measure in columns.items()
            for position, defence in enumerate(experiments.defences)
        ],
    )


TABLES: dict[str, Callable[[Experiments], MembershipTable | None]] = {
    "memguard": memguard_itself,
    "audit": partial(every_attack, field="accuracy"),
    "audit_auc": partial(every_attack, field="auc"),
    "audit_tpr_at_1pct_fpr": partial(every_attack, field="tpr_at_1pct_fpr"),
    "audit_tpr_at_01pct_fpr": partial(every_attack, field="tpr_at_0.1pct_fpr"),
    "audit_best": best_attacks,
    "defences": defences,
}
