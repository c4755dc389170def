"""Runs every attack that the inputs allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline_lib.audit import learners, likelihood
from pipeline_lib.audit.catalogue import ATTACKERS, CONTROL, KNOWN, OUT_OF_REACH, SHADOW
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.fixed_attacks import Folds, metric_attacks, reference_attacks
from pipeline_lib.audit.halves import thinned
from pipeline_lib.audit.label_attacks import label_attacks
from pipeline_lib.audit.learned_attacks import Features, learned_attacks
from pipeline_lib.audit.metrics import balanced_accuracy
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.probes import Probes, over_views
from pipeline_lib.audit.references import References
from pipeline_lib.seeds import derive

CONTROL_RECORDS = 20_000


@dataclass(frozen=True)
class Attacked:
    outcomes: list[Outcome]
    """They end with the stack's."""
    features: Features


def _shadow_network(target: Predictions, shadow: Predictions, seed: int) -> list[Outcome]:
    if not (isinstance(target.outputs, ClassScores) and isinstance(shadow.outputs, ClassScores)):
        return []
    weight = np.ones(len(shadow.member))
    scorer = learners.network(
        np.exp(shadow.outputs.ranked), shadow.member, weight=weight, seed=seed
    )
    score = scorer(np.exp(target.outputs.ranked))
    return [Outcome("shadow_network", SHADOW, score, score > 0)]


def run_attacks(
    target: Predictions,
    shadow: Predictions | None,
    references: References | None,
    *,
    probes: Probes,
    cohort: Cohort,
    folds: Folds,
    seed: int,
) -> Attacked:
    outcomes, ease = list(metric_attacks(target, shadow, folds)), []
    if shadow:
        outcomes += _shadow_network(target, shadow, seed)
    outcomes += label_attacks(probes, target, references, folds)
    if references:
        if probes.view_log_odds is None:
            log_odds, references = references.beside(target)
        else:
            log_odds, references = over_views(probes.view_log_odds, references)
        found = reference_attacks(log_odds, references)
        outcomes += [replace(each, queries=probes.views) for each in found]
        ease = likelihood.side_means(references)
    features = Features.of(target, [*(outcome.score for outcome in outcomes), *ease])
    *networks, stack = learned_attacks(features, cohort, folds, seed)
    return Attacked([*outcomes, *networks, replace(stack, queries=probes.queries)], features)


def control(
    features: Features, cohort: Cohort, folds: Folds, seed: int
) -> tuple[Outcome, Cohort, np.ndarray]:
    """The stack, learned and scored with membership shuffled within each half and class.

    Also returns the shuffled cohort, and which of the rows it holds.
    """
    rows = thinned(cohort.units.person, cohort.member, CONTROL_RECORDS, seed)
    cohort, folds = cohort.take(rows), [fold[rows] for fold in folds]
    first = np.unique(cohort.units.unit, return_index=True)[1]
    block = (2 * cohort.stratum + folds[0])[first]
    luck = np.random.default_rng(derive(seed, "shuffle")).random(len(first))
    marks = np.empty(len(first), bool)
    marks[np.lexsort((luck, block))] = cohort.member[first][block.argsort(kind="stable")]
    shuffled = replace(cohort, member=marks[cohort.units.unit])
    stack = learned_attacks(features.take(rows), shuffled, folds, seed)[-1]
    return replace(stack, attack=CONTROL), shuffled, rows


def best_by_attacker(
    outcomes: Sequence[Outcome], member: np.ndarray, known: np.ndarray
) -> dict[str, Outcome]:
    """For each weaker attacker, the attack within her reach that does best on the `known` records.

    The attacker who knows membership always takes the stack.
    """

    def accuracy(outcome: Outcome) -> float:
        return balanced_accuracy(outcome.decision[known], member[known])[0]

    chosen = {}
    for rung, attacker in enumerate(ATTACKERS[:-1], 1):
        within_reach = [
            each
            for each in outcomes
            if each.attacker in ATTACKERS[:rung] and (attacker, each.attack) not in OUT_OF_REACH
        ]
        if within_reach:
            chosen[attacker] = max(within_reach, key=accuracy)
    return chosen | {KNOWN: outcomes[-1]}
