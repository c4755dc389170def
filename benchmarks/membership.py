"""MemGuard, the batched fits and LiRA, each beside its plain form."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.harness import measure, report
from pipeline_lib.audit.discriminator import fit_discriminator, ranked
from pipeline_lib.audit.likelihood import lira_online
from pipeline_lib.audit.memguard import find_noise
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.references import References
from pipeline_lib.data.records import read_records
from pipeline_lib.models import perceptron
from pipeline_lib.models.descent import descend
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.seeds import stream
from pipeline_lib.studies.membership.repeat import Repeat
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.splits import make_splits
from pipeline_lib.studies.membership.variants import Variant
from tests.peers import sacroml_lira
from tests.plain_memguard import plain_noise

STUDY, SAMPLED = Membership(), 100


def train_target(data, path):
    features, labels = map(torch.from_numpy, read_records(data)[:2])
    rows, random = make_splits(len(labels), STUDY.members, 0), stream(0)
    target = Perceptron([features.shape[1], *STUDY.target.hidden, int(labels.max()) + 1], random)
    known = features.float()[rows["members"]], labels[rows["members"]]
    descend(
        target, *known, loss=F.cross_entropy, settings=STUDY.target, random=random, name="target"
    )
    logits = target(features.float())
    seen, audited = (
        logits[np.r_[rows["members"], rows[r]]] for r in ("defence_others", "audited_others")
    )
    g = fit_discriminator(
        seen.softmax(1),
        torch.arange(len(seen)) < STUDY.members,
        settings=STUDY.defence,
        seed=0,
        name="g",
    )
    torch.save((g.state_dict(), ranked(audited)), path)


def memguard(batched, path, copies=1, onednn=True):
    if not onednn:
        perceptron.has_onednn_linear = lambda: False
    state, logits = torch.load(path)
    g = Perceptron([logits.shape[1], *STUDY.defence.hidden, 1], stream(0)).requires_grad_(False)
    g.load_state_dict(state)
    if batched:
        return lambda: find_noise(g, logits.repeat(copies, 1))
    layers = []  # Stock layers, which are the faster ones for a single record.
    for weight, bias in zip(g.tensors[::2], g.tensors[1::2], strict=True):
        layers += [nn.Linear(*weight.shape[::-1]).requires_grad_(False), nn.ReLU()]
        layers[-2].load_state_dict({"weight": weight, "bias": bias})
    stock = nn.Sequential(*layers[:-1])
    return lambda: [plain_noise(stock, row) for row in logits[:: len(logits) // SAMPLED]]


def fits(batched, path, runs):
    scores = torch.load(path)[1].softmax(1)
    marks = torch.arange(len(scores)) < STUDY.members, torch.arange(len(scores)) % 2 == 0
    settings = STUDY.smoothing.model_copy(update={"epochs": 100})
    repeat = Repeat(lambda _: scores, scores, *marks, settings, STUDY.own_attack, 0)
    repeat.fit_all(runs[:1])  # Trains f on the shadow, which both sides share.
    return lambda: [repeat.fit_all(group) for group in ([runs] if batched else ([r] for r in runs))]


def lira(ours, records):
    random, labels = np.random.default_rng(0), np.arange(records) % 10
    target = Predictions.of(random.normal(size=(records, 10)), labels % 2, labels)
    inside = random.random((64, records)) < 0.5
    others = References(random.normal(size=(64, records)), inside, ~inside)
    if ours:
        return lambda: lira_online(target.log_odds, others)
    return sacroml_lira("online-carlini", np.exp(target.outputs.log_probabilities), labels, others)


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        train_target(data, path := Path(folder) / "target.pt")
        sample = measure(memguard, False, path)
        for copies in (1, 10):
            count = 2 * STUDY.members * copies
            baseline = {
                f"per record, scaled from {SAMPLED}": replace(
                    sample, seconds=sample.seconds * count / SAMPLED
                )
            }
            report(
                f"MemGuard phase I, {count:,} records",
                baseline,
                measure(memguard, True, path, copies),
            )
        report(
            f"MemGuard phase I, {2 * STUDY.members:,} records",
            {"ours, with torch's own products": measure(memguard, True, path, 1, False)},
            measure(memguard, True, path),
        )
        for label, variants in {
            "fixed p": [Variant("fixed", "single", 0.8**k) for k in range(1, 31)],
            "learned constant p": [Variant("vector", "single")],
        }.items():
            runs = [(variant, budget) for variant in variants for budget in STUDY.budgets]
            alone, together = (measure(fits, batched, path, runs) for batched in (False, True))
            report(
                f"{len(runs)} logistic fits, {label}, 100 epochs",
                {"one at a time": alone},
                together,
            )
    for records in (2000, 20_000):
        theirs, ours = (measure(lira, side, records) for side in (False, True))
        report(f"LiRA scores, {records:,} records, 64 models", {"sacroml": theirs}, ours)
