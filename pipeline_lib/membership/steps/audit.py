"""Step: every audit attack against every defence, on one split of the audited records."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from pipeline_lib.cache.job import Job
from pipeline_lib.files import write_json
from pipeline_lib.membership import defences
from pipeline_lib.membership.audit.metrics import FPR_GRID, measure, roc
from pipeline_lib.membership.audit.predictions import Predictions, References
from pipeline_lib.membership.audit.suite import best_by_attacker, control, run_attacks
from pipeline_lib.membership.splits import training_half
from pipeline_lib.membership.steps.guarded import load_guarded
from pipeline_lib.membership.steps.loading import Records, load_probabilities
from pipeline_lib.progress import track
from pipeline_lib.seeds import derive
from pipeline_lib.storage import load_arrays

Defence = float | Callable[[np.ndarray], np.ndarray]


def _defences(settings: dict[str, Any]) -> dict[str, Defence]:
    """MemGuard's budgets, budget 0 among them, and the simple defences."""
    k, decimals, heat = settings["top_k"], settings["decimals"], settings["temperature"]
    named: dict[str, Defence] = {f"{budget:g}": budget for budget in [*settings["budgets"], 0.0]}
    simple: dict[str, Defence] = {
        f"top {k}": partial(defences.top_k, k=k),
        f"rounded to {10**-decimals:g}": lambda scores: scores.round(decimals),
        f"temperature {heat:g}": partial(defences.with_temperature, temperature=heat),
        "label only": defences.label_only,
    }
    return named | simple


def _predictions(job: Job, records: Records, model: str, defence: Defence) -> Predictions:
    """What the input named `model` answers, behind the defence if it has it."""
    rows = records.shadowed if model == "shadow" else records.audited
    scores = load_probabilities(job.inputs[model], rows)
    if model == "target" or job.settings["defend_references"]:
        if callable(defence):
            scores = defence(scores)
        else:
            role, slash, number = model.partition("/")
            guarded = load_guarded(job.inputs[f"{role} guarded{slash}{number}"], rows)
            scores = guarded.release(defence)
    member = np.isin(rows, load_arrays(job.inputs[model], ["trained_on"])["trained_on"])
    return Predictions.of(scores, member, records.labels[rows], "probabilities")


def run(job: Job) -> None:
    records, seed = Records(job), derive(*job.settings["seed"])
    torch.set_flush_denormal(True)
    training = training_half(records.member, seed)
    tested, fresh = ~training, ~records.member
    plain = _predictions(job, records, "target", 0.0)
    rows, curves, costs = [], [], []
    for name, defence in track(list(_defences(job.settings).items()), "defences"):
        answers = partial(_predictions, job, records, defence=defence)
        target, shadow = answers("target"), answers("shadow")
        others = [answers(f"reference/{n}") for n in range(job.settings["references"])]
        references = References.of(others)
        outcomes, _ = run_attacks(target, shadow, references, [training], seed)
        outcomes += best_by_attacker(outcomes, target.member, training)
        scored = [(outcome, target.member) for outcome in outcomes]
        scored.append(control(target, outcomes, references, [training], seed))
        for outcome, member in scored:
            keys = {"defence": name, "attack": outcome.attack, "attacker": outcome.attacker}
            rows.append(keys | measure(outcome, member, tested))
            fpr, tpr, _ = roc(outcome.score[tested], member[tested])
            curves.append(keys | {"tpr": tpr[fpr.searchsorted(FPR_GRID, "right") - 1].tolist()})
        used = (plain.probabilities[fresh], target.probabilities[fresh])
        costs.append(
            {"defence": name} | defences.utility(*used, records.labels[records.audited][fresh])
        )
    result = {"attacks": rows, "utility": costs, "curves": curves, "fpr": FPR_GRID.tolist()}
    write_json(job.output, result)
