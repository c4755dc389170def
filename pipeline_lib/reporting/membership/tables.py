"""Declares the tables of the membership study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline_lib.membership.audit.metrics import Z, balanced_accuracy
from pipeline_lib.membership.audit.outcome import KNOWN
from pipeline_lib.reporting.audit import ATTACKERS, MEASURES
from pipeline_lib.reporting.membership.results import Results
from pipeline_lib.reporting.tables import Row, Table, over_repeats

ONE_DRAW, ONES = "One Gaussian z per record and step.", "z = 1."
EXPECTED = "The expected loss over z, from {0} draws a step and {1} per test record."
SURROGATE = "The outputs are those of a surrogate distilled from the defended target."
REMEDIES = (
    "Augment adds three noisy copies of the training half; One-Hot predicts by majority vote."
)
SLIDES = {
    "exp1_randomized": ("Experiment 1: Constant p, randomized", ONE_DRAW),
    "exp1_deterministic": ("Experiment 1: Constant p, not randomized", ONES),
    "exp2_randomized": ("Experiment 2: Learned p, randomized", ONE_DRAW),
    "exp2_deterministic": ("Experiment 2: Learned p, not randomized", ONES),
    "exp3_scales": ("Experiment 3: Fixed scales, by budget", ONE_DRAW),
    "exp4_variants": ("Experiment 4: Monte Carlo, learned p", EXPECTED),
    "exp4_scales": ("Experiment 4: Monte Carlo, fixed scales, by budget", EXPECTED),
    "exp5_randomized": ("Experiment 5: Remedies, randomized", f"{REMEDIES} {EXPECTED}"),
    "exp5_deterministic": ("Experiment 5: Remedies, not randomized", f"{REMEDIES} {ONES}"),
    "exp6_randomized": ("Experiment 6: Extraction, randomized", f"{SURROGATE} {EXPECTED}"),
    "exp6_deterministic": ("Experiment 6: Extraction, not randomized", f"{SURROGATE} {ONES}"),
    "exp6_scales": ("Experiment 6: Extraction, fixed scales, by budget", f"{SURROGATE} {EXPECTED}"),
    "appendix_scales": ("Appendix: Every fixed scale, by budget", ONE_DRAW),
    "attack_readings": ("Other readings of the attack classifier f, by budget", ONES),
}


def _slides(r: Results, id: str) -> Table:
    frame, (title, method), smoothing = r.fits[id], SLIDES[id], r.study.smoothing
    keys = ["scale", "budget"] if "scale" in frame else list(frame.columns[:-3])
    cells = (
        dict(zip(keys, labels, strict=True))
        | over_repeats(runs.accuracy)
        | {"collapsed": int(runs.collapsed.sum())}
        for labels, runs in frame.groupby(keys, sort=False)
    )
    caption = (
        f"{method.format(smoothing.training_samples, smoothing.evaluation_samples)} Test accuracy, "
        f"mean ± standard deviation over {frame.repeat.nunique()} repeats, of an attacker "
        "who knows the training half's membership."
    )
    return Table.of(id, title, caption, keys, cells).cite("membership")


def _memguard(r: Results) -> Table:
    release = r.release

    def mean(values: np.ndarray) -> tuple[float, float, float]:
        half = Z * values.std(ddof=1) / np.sqrt(len(values))
        return values.mean(), max(values.mean() - half, 0), values.mean() + half

    def cells() -> Iterator[Row]:
        for n, budget in enumerate(r.budgets):
            defended, plain = release["defended"][n], release["plain"]
            estimates = {
                "own attack accuracy": balanced_accuracy(
                    release["own_attack"][n], release["member"]
                ),
                "expected distortion": mean(release["expected_distortion"][n]),
                "actual distortion": mean(np.abs(defended - plain).sum(1, dtype=float)),
            }
            counts = {
                "changed labels": defended.argmax(1) != plain.argmax(1),
                "undefended records": ~release["noise_found"],
                "records with noise": (defended != plain).any(1),
            }
            for name, (value, low, high) in estimates.items():
                yield {"budget": budget, "measure": name, "value": value, "low": low, "high": high}
            for name, marks in counts.items():
                yield {"budget": budget, "measure": name, "value": marks.sum(), "unit": "count"}

    caption = (
        f"On the {len(release['member']):,} audited records. Distortion is L1. Undefended records "
        "are those for which phase I found no noise. The own attack knows only a shadow model, and "
        "its published figures are those of MemGuard's original code."
    )
    return Table.of("memguard", "MemGuard", caption, ["budget", "measure"], cells()).cite(
        "membership"
    )


def _over_splits(frame: pd.DataFrame, keys: list[str], field: str, **fixed: str) -> Iterator[Row]:
    for labels, rows in frame.groupby(keys, sort=False):
        summary = over_repeats(rows[field].astype(float))
        yield dict(zip(keys, labels, strict=True)) | fixed | summary


def _audit(r: Results) -> Iterator[Table]:
    frame = r.attacks[r.attacks.defence.isin(r.budgets)].rename(columns={"defence": "budget"})
    splits = f"Mean ± standard deviation over {r.study.repeats} splits of one target's records."
    keys, best = ["attacker", "attack", "budget"], frame.attack == "best"
    for field, name in MEASURES.items():
        if frame[field].notna().any():
            id = "audit" if field == "accuracy" else f"audit_{field.replace('.', '')}"
            caption = f"{name} by MemGuard's budget. {splits} {ATTACKERS}"
            yield Table.of(
                id, f"Audit: {name}", caption, keys, _over_splits(frame[~best], keys, field)
            )
    cells = (
        cell
        for field, name in MEASURES.items()
        for cell in _over_splits(frame[best], ["attacker", "budget"], field, measure=name)
    )
    caption = (
        "By budget. Each weaker attacker's best attack is chosen on the training half of each "
        f"split, among her own and weaker ones; the last always uses the stack. {splits} "
        "Unresolved: too few non-members for that rate."
    )
    keys = ["measure", "attacker", "budget"]
    yield Table.of("audit_best", "Audit: each attacker's best", caption, keys, cells)


def _defences(r: Results) -> Table:
    names = {budget: f"MemGuard, budget {budget}" for budget in r.budgets} | {"0": "none"}
    best = r.attacks[r.attacks.attack == "best"]
    weak = best[best.attacker == "shadow model"]
    strong = best[best.attacker == KNOWN]
    parts = [(weak, "accuracy", "shadow attack accuracy"), (strong, "accuracy", "stack accuracy")]
    parts += [(strong, "auc", "stack AUC"), *((r.utility, n, n) for n in r.utility.columns[1:])]
    cells = (
        cell | {"defence": names.get(cell["defence"], cell["defence"])}
        for frame, field, name in parts
        for cell in _over_splits(frame, ["defence"], field, measure=name)
    )
    caption = (
        "Leak: the best attack with a shadow model, and the stacked attack, averaged over "
        f"{r.study.repeats} splits. Utility: on the audited non-members, the same in every split."
    )
    table = Table.of(
        "defences", "Defences: leak and utility", caption, ["defence", "measure"], cells
    )
    table.frame = table.frame.drop(columns="sd")
    table.frame.loc[table.frame.measure.isin(r.utility.columns), ["low", "high"]] = np.nan
    return table


def tables(r: Results) -> list[Table]:
    return [_memguard(r), *(_slides(r, id) for id in r.fits), *_audit(r), _defences(r)]
