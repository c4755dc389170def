"""Runs every attack that the inputs allow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pipeline_lib.audit import learners, likelihood
from pipeline_lib.audit.catalogue import ATTACKERS, CONTROL, KNOWN, LABELS, REFERENCES, SHADOW
from pipeline_lib.audit.halves import training_half
from pipeline_lib.audit.metrics import balanced_accuracy
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import Predictions, References
from pipeline_lib.audit.signals import class_thresholds, signals
from pipeline_lib.seeds import derive

TOP_SCORES, STACKED_SCORES = 30, 5
# Each fold marks the records that attacks learn from. They are scored on the rest.
Folds = Sequence[np.ndarray]


def _ranked(predictions: Predictions) -> np.ndarray:
    return np.sort(predictions.probabilities)[:, : -TOP_SCORES - 1 : -1].copy()


def _metric_attacks(
    target: Predictions, shadow: Predictions | None, folds: Folds
) -> Iterator[Outcome]:
    count = target.probabilities.shape[1]
    if target.labels is not None:
        right = target.probabilities.argmax(1) == target.labels
        yield Outcome("correctness", LABELS, right.astype(float), right)
    shadow_signals, classes = signals(shadow) if shadow else {}, target.classes
    for name, score in signals(target).items():
        if shadow:
            bars = class_thresholds(shadow_signals[name], shadow.member, shadow.classes, count)
            yield Outcome(name, SHADOW, score, score >= bars[classes])
            continue
        decision = np.zeros(len(score), bool)
        for known in folds:
            bars = class_thresholds(score[known], target.member[known], classes[known], count)
            decision[~known] = (score >= bars[classes])[~known]
        yield Outcome(name, KNOWN, score, decision)


def _reference_attacks(target: Predictions, references: References) -> Iterator[Outcome]:
    if target.labels is None or (~references.member).sum(0).min() < 2:
        return
    online, log_odds = references.member.sum(0).min() >= 2, target.log_odds
    # With no reference that trained on the records: a one-sided 5% test, and a ratio above 1.
    fixed: dict[likelihood.Scorer, float] = {likelihood.lira_offline: 1.645, likelihood.rmia: 0.0}
    for scorer in [likelihood.lira_online, *fixed] if online else fixed:
        bar = likelihood.threshold_from_references(scorer, references) if online else fixed[scorer]
        score = scorer(log_odds, references)
        yield Outcome(scorer.__name__, REFERENCES, score, score >= bar)


def _learned_attacks(
    target: Predictions,
    fixed: Sequence[Outcome],
    references: References | None,
    *,
    folds: Folds,
    seed: int,
) -> list[Outcome]:
    """The slides' attack, a small network, and boosting over these and all the `fixed` scores."""
    ranked, member = _ranked(target), target.member
    with_label = np.column_stack([ranked, target.confidence, target.confidence == ranked[:, 0]])
    bases: dict[str, tuple[learners.Learner, np.ndarray]] = {
        "learned": (learners.slides, ranked),
        "network": (learners.network, with_label.astype(np.float32)),
    }
    given = [ranked[:, :STACKED_SCORES], *(outcome.score for outcome in fixed)]
    for side in (references.member, ~references.member) if references else ():
        if references and side.any(0).all():  # How easy each record is to learn.
            given.append(likelihood.side_mean(references.log_odds, side))
    scores = {name: np.zeros(len(member)) for name in [*bases, "stacked"]}
    for known in folds:
        inner, columns = np.zeros(len(member), bool), []
        inner[known] = training_half(member[known], derive(seed, "inner"))
        for name, (learn, x) in bases.items():
            # The stack must see scores of records that a network has not learned from.
            first, second = (
                learn(x[rows], member[rows], derive(seed, name, n))(x)
                for n, rows in enumerate([inner, known & ~inner])
            )
            column = np.where(inner, second, np.where(known, first, (first + second) / 2))
            scores[name][~known] = column[~known]
            columns.append(column)
        x = np.column_stack([*given, *columns, np.mean(columns, 0)])
        scores["stacked"][~known] = learners.boosting(x[known], member[known], seed)(x[~known])
    return [Outcome(name, KNOWN, score, score > 0, fitted=True) for name, score in scores.items()]


def run_attacks(
    target: Predictions,
    shadow: Predictions | None,
    references: References | None,
    *,
    folds: Folds,
    seed: int,
) -> list[Outcome]:
    """The outcomes, ending with the stack's."""
    outcomes = list(_metric_attacks(target, shadow, folds))
    if shadow:
        score = learners.network(_ranked(shadow), shadow.member, seed)(_ranked(target))
        outcomes.append(Outcome("shadow_network", SHADOW, score, score > 0))
    if references:
        outcomes += _reference_attacks(target, references)
    return outcomes + _learned_attacks(target, outcomes, references, folds=folds, seed=seed)


def control(
    target: Predictions,
    outcomes: Sequence[Outcome],
    references: References | None,
    *,
    folds: Folds,
    seed: int,
) -> tuple[Outcome, np.ndarray]:
    """The stack, learned and scored on shuffled membership, and that membership."""
    random, shuffled = np.random.default_rng(derive(seed, "shuffle")), target.member.copy()
    for rows in (folds[0], ~folds[0]):
        shuffled[rows] = random.permutation(shuffled[rows])
    fixed = [outcome for outcome in outcomes if not outcome.fitted]
    stack = _learned_attacks(
        replace(target, member=shuffled), fixed, references, folds=folds, seed=seed
    )[-1]
    return replace(stack, attack=CONTROL), shuffled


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
        if within_reach := [each for each in outcomes if each.attacker in ATTACKERS[:rung]]:
            chosen[attacker] = max(within_reach, key=accuracy)
    return chosen | {KNOWN: outcomes[-1]}
