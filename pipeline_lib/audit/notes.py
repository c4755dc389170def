"""What an audit had to allow for, in words."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from pipeline_lib.audit.catalogue import REFERENCES
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.labels import CLEAR
from pipeline_lib.audit.likelihood import side_mean
from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import FEWEST_RECORDS, Predictions
from pipeline_lib.audit.references import References
from pipeline_lib.audit.signals import finite
from pipeline_lib.audit.significance import rank_z


def on_records(target: Predictions, cohort: Cohort, noun: str) -> Iterator[str]:
    if unseen := len(target.member) - len(cohort.member):
        yield f"Left out: {unseen:,} non-members of classes that the model has no score for."
    rows, units = len(cohort.member), sum(cohort.sizes)
    if noun == "people":
        yield f"The {rows:,} rows belong to {units:,} people, and each person counts once."
        if both := cohort.units.unit.max() - cohort.units.person.max():
            yield (
                f"{both:,} people have rows on both sides, and count on each. For them the audit "
                "tests whether a row was used, not whether the person was."
            )
    elif units < 0.99 * rows:
        yield (
            f"Some rows repeat, so the {rows:,} rows count as {units:,} records. If they are all "
            "different records, name a column of ids with --group."
        )
    if cohort.class_shares_differ:
        classes = "predicted classes" if target.labels is None else "labels"
        yield (
            f"The shares of the {classes} differ between members and non-members. That is no "
            "leak, so records are compared within each, and every figure is weighted to match."
        )
        if alone := int((cohort.weight == 0).sum()):
            yield f"Left out: {alone:,} records of {classes} that only one side has."


def on_direction(attacks: pd.DataFrame) -> Iterator[str]:
    plain = attacks[attacks.attack.isin(["correctness", "confidence", "loss"])]
    if plain.leaks.any() and (plain.auc_high < 0.5).all():
        yield (
            "Caution: the model fits the non-members better than the members. Check that "
            "membership is not marked the wrong way round, and that both come from one population."
        )


def on_populations(references: References | None, cohort: Cohort) -> Iterator[str]:
    """A model that never saw a record cannot know its side, unless the sides differ anyway."""
    if not references or not references.outside.any(0).all():
        return
    unseen = side_mean(finite(references.log_odds), references.outside, references.inside)
    curve = Curve.of(unseen, cohort.member, cohort.weight)
    if abs(rank_z(curve, cohort)) > CLEAR:
        yield (
            "Caution: references that never saw a record still tell the members from the others "
            f"(AUC {curve.area:.3f}), so a leak here may be no fault of the model. Check that both "
            "come from one population, and that each reference was trained afresh."
        )


def on_references(
    offered: References | None, used: References | None, outcomes: Sequence[Outcome]
) -> Iterator[str]:
    if not offered or not used:
        return
    if (offered.inside != used.inside).any() or (offered.outside != used.outside).any():
        yield (
            "The references' training sets depend on the target's, which would pass for a leak. So "
            "each record uses only as many references as every record has. Train them on random "
            "halves of all the audited records."
        )
    count = used.inside.shape[1]
    if ran := [outcome for outcome in outcomes if outcome.attacker == REFERENCES]:
        served = ", ".join(f"{each.attack} {count - each.pooled:,}" for each in ran)
        rest = " The others took pooled estimates." if any(each.pooled for each in ran) else ""
        yield f"Of {count:,} records, those with the references that they need: {served}.{rest}"


def on_subgroups(counts: Mapping[str, tuple[int, int]]) -> Iterator[str]:
    for column, (tested, present) in counts.items():
        if tested < present:
            yield (
                f"By {column}, {tested:,} of {present:,} subgroups were tested. One needs "
                f"{FEWEST_RECORDS} members and as many non-members."
            )
