"""Simulated predictions whose truth is known. Each returns the arguments of `audit`."""

import numpy as np
from scipy.special import softmax

from pipeline_lib.audit.halves import reference_half
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.references import References


def _logits(random, labels, classes):
    """Some classes are far easier than others."""
    logits = random.normal(size=(len(labels), classes))
    logits[np.arange(len(labels)), labels] += np.linspace(3, 0, classes)[labels]
    return logits


def _population(random, records):
    classes = random.choice([2, 3, 10])
    member = random.random(records) < random.choice([0.5, 0.5, 0.2, 0.8])
    labels = random.integers(classes, size=records)
    return _logits(random, labels, classes), member, labels


def independent_rows(random, records=1000):
    return {"target": Predictions.of(*_population(random, records))}


def grouped_rows(random, records=1000):
    """One to nine similar rows a person."""
    logits, member, labels = _population(random, records // 4)
    person = np.repeat(np.arange(len(member)), random.integers(1, 10, len(member)))
    logits = logits[person] + 0.1 * random.normal(size=logits[person].shape)
    return {"target": Predictions.of(logits, member[person], labels[person]), "groups": person}


def repeated_rows(random, records=1000):
    """Copies with no id: of all records or of members alone, with exact or rounded scores."""
    logits, member, labels = _population(random, records // 2)
    copies = random.integers(1, 8, len(member)) if random.random() < 0.5 else 4 + 0 * labels
    rows = np.repeat(np.arange(len(member)), np.where(member | (random.random() < 0.5), copies, 1))
    scores = softmax(logits, 1).round(random.choice([2, 4, 16]))
    return {"target": Predictions.of(scores[rows], member[rows], labels[rows])}


def a_few_rows_repeated_often(random, records=1000):
    logits, member, labels = _population(random, records)
    rows = np.r_[np.arange(records), np.repeat(random.choice(np.flatnonzero(member), 3), 60)]
    scores = softmax(logits, 1).round(random.choice([2, 3, 16]))
    return {"target": Predictions.of(scores[rows], member[rows], labels[rows])}


def shifted_class_shares(random, records=1000):
    """From slightly to very different."""
    _, member, labels = _population(random, records)
    labels[member & (random.random(records) < random.uniform(0, 0.6))] = 0
    return {"target": Predictions.of(_logits(random, labels, labels.max() + 1), member, labels)}


def tied_scores(random, records=1000):
    """Rounded to two decimals, to one, or to a label."""
    logits, member, labels = _population(random, records)
    decimals = random.integers(3)
    scores = softmax(logits if decimals else 1e6 * logits, 1).round(decimals)
    return {"target": Predictions.of(scores, member, labels, "probabilities")}


def referenced(random, records, count, memorised):
    """Models get a memorised record right only if they trained on it. Others gain nothing."""
    labels, ease = random.integers(2, size=records), random.normal(1.5, 1.5, records)
    odd = random.permutation(records) < memorised * records

    def model(member):
        log_odds = np.where(odd, np.where(member, 3.0, -1.5), ease) + random.normal(0, 0.7, records)
        return Predictions.of(log_odds * (2 * labels - 1), member, labels, "logits")

    target, seed = model(random.permutation(records) < records // 2), int(random.integers(2**32))
    models = [model(reference_half(records, number, seed)) for number in range(count)]
    return {"target": target, "references": References.of(models, target)}


def with_references(random, records=1000):
    return referenced(random, records, random.choice([1, 2, 3, 8]), memorised=0)


def memorised_few(random):
    """With 8 references and 4,000 records, of which 1% are memorised: about 20 members."""
    return referenced(random, 4000, 8, memorised=0.01)


NO_LEAK = [
    independent_rows,
    grouped_rows,
    repeated_rows,
    a_few_rows_repeated_often,
    shifted_class_shares,
    tied_scores,
    with_references,
]
