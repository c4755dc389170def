"""The audit of one model's saved predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from pipeline_lib.audit import labels, notes, wording
from pipeline_lib.audit.arrangement import arrange, arranged_shadow
from pipeline_lib.audit.catalogue import ATTACKS, DELTA, NEEDS, REFERENCES
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.halves import half_of_persons
from pipeline_lib.audit.judging import exposure_of, judge, row_of
from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.outputs import Losses
from pipeline_lib.audit.predictions import FEWEST_RECORDS, Predictions, require_both_kinds
from pipeline_lib.audit.probes import Probes
from pipeline_lib.audit.references import References
from pipeline_lib.audit.result import Findings
from pipeline_lib.audit.subgroups import Division, by_subgroup
from pipeline_lib.audit.suite import control, run_attacks
from pipeline_lib.data.cells import words
from pipeline_lib.errors import PerturblabError

# The chance of reporting an overall leak where there is none, over all attacks together.
FALSE_ALARMS = 0.01


class Audit(Findings):
    @property
    def verdict(self) -> str:
        return "\n".join(wording.verdict(self))


def _fitting_shadow(shadow: Predictions, target: Predictions) -> Predictions:
    require_both_kinds(shadow.member, "The shadow predictions")
    if shadow.outputs.description != target.outputs.description:
        raise PerturblabError(
            f"The shadow gives {shadow.outputs.description}, and the target "
            f"{target.outputs.description}."
        )
    if target.labels is not None and shadow.labels is None:
        raise PerturblabError("The target's predictions have labels, so the shadow's need them.")
    if target.labels is None:
        shadow = replace(shadow, labels=None)
    elif isinstance(shadow.outputs, Losses):
        # A label that the target lacks gets a place of its own.
        position = pd.Index(target.names).get_indexer(shadow.names)
        shadow = replace(shadow, labels=(position % (len(target.names) + 1))[shadow.classes])
    elif set(shadow.names) == set(target.names) and list(shadow.names) != list(target.names):
        raise PerturblabError("The shadow's scores are in another order than the target's.")
    return arranged_shadow(shadow)


def _check_sizes(sizes: Sequence[int], noun: str) -> None:
    if min(sizes) < FEWEST_RECORDS:
        raise PerturblabError(
            f"The rows belong to {sizes[0]} members and {sizes[1]} non-members, "
            f"counted as distinct {noun}. An audit needs at least {FEWEST_RECORDS} of each."
            + " If the grouping is wrong, give --group another column, or none."
            * (noun == "people")
        )


def _check_cohort(cohort: Cohort, noun: str) -> None:
    _check_sizes(cohort.sizes, noun)
    if min(cohort.weight[side].sum() for side in (cohort.member, ~cohort.member)) < 5:
        raise PerturblabError(
            "The members and the non-members have next to no class in common, so they cannot be "
            "compared. Draw both from one population."
        )


def named_columns(by: Any) -> dict[str, Any]:
    """From nothing, one column of subgroups, or a frame or mapping of several."""
    if by is not None and not isinstance(by, Mapping | pd.DataFrame):
        by = {getattr(by, "name", None) or "subgroup": by}
    return {} if by is None else {str(name): values for name, values in by.items()}


def _divisions(target: Predictions, by: Mapping[str, Any]) -> dict[str, Division]:
    divisions = {}
    if len(target.names) > 1:
        name = "predicted class" if target.labels is None else "label"
        divisions[name] = Division(target.classes, target.names)
    for name, values in by.items():
        column = labels.as_column(values, len(target.member), name)
        divisions[name] = Division(*labels.categories(column))
    return divisions


def check(
    target: Predictions, *, groups: Any, by: Mapping[str, Any], delta: float
) -> tuple[pd.Series | None, dict[str, Division]]:
    """Refuses what can be refused before any attack. Returns the persons and the subgroups."""
    require_both_kinds(target.member, "The predictions")
    if not 0 <= delta < 1:
        raise PerturblabError(f"Delta must be at least 0 and below 1, not {delta}.")
    count = len(target.member)
    persons = None if groups is None else words(labels.as_column(groups, count, "group"))
    if persons is not None:
        _check_sizes(
            [persons[side].nunique() for side in (target.member, ~target.member)], "people"
        )
    return persons, _divisions(target, by)


def _restored(values: np.ndarray, order: np.ndarray, count: int, absent: Any) -> np.ndarray:
    whole = np.full(count, absent)
    whole[order] = values
    return whole


# Its products are so small that a second thread only waits, and spins if its core is taken.
@threadpool_limits.wrap(limits=1)
def audit(
    target: Predictions,
    shadow: Predictions | None = None,
    references: References | None = None,
    *,
    probes: Probes | None = None,
    groups: Any = None,
    by: Mapping[str, Any] | None = None,
    delta: float = DELTA,
    seed: int = 0,
) -> Audit:
    """Each half of the records is scored by attacks that learned from the other half."""
    persons, divisions = check(target, groups=groups, by=by or {}, delta=delta)
    count, shadow = len(target.member), shadow and _fitting_shadow(shadow, target)
    noun = "people" if persons is not None and persons.nunique() < count else "records"
    order, ordered, cohort = arrange(target, references, persons, seed)
    _check_cohort(cohort, noun)
    offered = references and references.take(slice(None), order)
    references = offered and offered.impartial(cohort)

    half = half_of_persons(cohort.units.person, cohort.member, seed)
    folds = [half, ~half]
    probes = (probes or Probes()).take(order)
    attacked = run_attacks(
        ordered, shadow, references, probes=probes, cohort=cohort, folds=folds, seed=seed
    )
    outcomes = attacked.outcomes
    judged = [judge(each, cohort, half, delta=delta, attacks=len(outcomes)) for each in outcomes]
    divisions = {name: replace(each, codes=each.codes[order]) for name, each in divisions.items()}
    subgroups, tested = by_subgroup(divisions, outcomes, cohort, half)

    stack, shuffled, rows = control(attacked.features, cohort, folds, seed)
    curve = Curve.of(stack.score, shuffled.member, shuffled.weight)
    attacks = pd.DataFrame([*(j.row for j in judged), row_of(stack, curve, shuffled, half[rows])])
    attacks["leaks"] = attacks.p_value < FALSE_ALARMS / len(outcomes)
    attacks["leaks"] |= attacks.attack.isin(subgroups.attack[subgroups.leaks])
    leaking = [each for each, leaks in zip(judged, attacks.leaks, strict=False) if leaks]

    exposure, exposed = exposure_of(leaking, cohort.member)
    done = set(attacks.attack)
    return Audit(
        attacks=attacks,
        subgroups=subgroups,
        curves={each.row["attack"]: each.drawn for each in judged},
        risk=_restored(expit(outcomes[-1].score), order, count, np.nan),
        exposed=_restored(exposed, order, count, False),
        member=target.member,
        sizes=cohort.sizes,
        noun=noun,
        quality=target.quality(),
        exposure=exposure,
        leak=max((each.leak for each in leaking), default=0.5),
        epsilon=max((each.epsilon for each in leaking), default=0.0),
        delta=delta,
        skipped={
            name: needs
            for name, needs in NEEDS.items()
            if name not in done and (ATTACKS[name] == REFERENCES or "loss" not in done)
        },
        doubts=[*notes.on_direction(attacks), *notes.on_populations(references, cohort)],
        notes=[
            *notes.on_records(target, cohort, noun),
            *notes.on_references(offered, references, outcomes),
            *notes.on_subgroups(tested),
        ],
    )
