"""Declares the tables of the slides' experiments: which run fills each cell."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline_lib.reporting.declared import Labels
from pipeline_lib.studies.membership.experiments import Experiments, counted_targets
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.specs import FitAccuracy, MembershipTable
from pipeline_lib.studies.membership.variants import Multiplier, Noise, Run, Variant

PUBLISHED = Path(__file__).with_name("published.csv")
# By the slides' own names.
MULTIPLIERS: dict[str, Multiplier] = {
    "None": "none",
    "Linear": "linear",
    "Non-Linear": "network",
    "Const Vec": "vector",
    "Const Scaler": "scalar",
}
CONSTANTS = ("None", "Const Vec", "Const Scaler")
READINGS = {
    "logistic, tuned": Variant("none", f="logistic"),
    "logistic, no shadow": Variant("none", f="logistic", pretrained=False),
    "network, frozen": Variant("none", f="network", tuned=False),
    "network, tuned": Variant("none", f="network"),
}
NOISE_IN_WORDS: dict[Noise, str] = {
    "ones": "z = 1.",
    "single": "One Gaussian z per record and step.",
    "expected": "The expected loss over z, from {0.training_samples} draws a step and "
    "{0.evaluation_samples} per test record.",
}
SURROGATE = "The outputs are those of a surrogate distilled from the defended target. "
REMEDIES = (
    "Augment adds three noisy copies of the training half; One-Hot predicts by majority vote. "
)


class Cell(NamedTuple):
    labels: Labels
    run: Run
    by_vote: bool = False


@dataclass(frozen=True)
class Layout:
    keys: list[str]
    cells: list[Cell]
    repeats: int
    note: str = ""


def _variant(study: Membership, p: Multiplier, z: Noise) -> Variant:
    f, tuned = study.smoothing.classifier, study.smoothing.tuned
    return Variant(p, "ones" if p == "none" else z, f=f, tuned=tuned)


def _by_multiplier(
    study: Membership, z: Noise, *, names: Iterable[str] = MULTIPLIERS, extracted: bool = False
) -> Layout:
    variants = {n: replace(_variant(study, MULTIPLIERS[n], z), extracted=extracted) for n in names}
    cells = [
        Cell((f"{budget:g}", name), Run(variant, budget))
        for name, variant in variants.items()
        for budget in study.budgets
    ]
    return Layout(["budget", "variant"], cells, study.repeats, note=SURROGATE * extracted)


def _by_scale(
    study: Membership, z: Noise, *, every: bool = False, extracted: bool = False
) -> Layout:
    powers = range(1, study.scales.appendix + 1) if every else sorted(study.scales.tables)
    fixed = replace(_variant(study, "fixed", z), extracted=extracted)
    cells = [
        Cell((f"{0.8**k:.3g}", f"{budget:g}"), Run(replace(fixed, scale=0.8**k), budget))
        for k in powers
        for budget in study.budgets
    ]
    return Layout(["scale", "budget"], cells, study.repeats, note=SURROGATE * extracted)


def _remedies(study: Membership, z: Noise) -> Layout:
    if z == "ones":
        plain = _variant(study, "scalar", z)
    else:
        plain = replace(_variant(study, "fixed", z), scale=0.8**study.scales.experiment5)
    augmented = replace(plain, augment=True)
    columns = {
        "Augment": (augmented, False),
        "One-Hot": (plain, True),
        "Augment + One-Hot": (augmented, True),
    }
    cells = [
        Cell((f"{budget:g}", name), Run(variant, budget), by_vote)
        for name, (variant, by_vote) in columns.items()
        for budget in study.budgets
    ]
    return Layout(["budget", "variant"], cells, study.repeats, note=REMEDIES)


def _readings(study: Membership, z: Noise) -> Layout:
    cells = [
        Cell((f, name, f"{budget:g}"), Run(replace(variant, p=MULTIPLIERS[name], z=z), budget))
        for f, variant in READINGS.items()
        for name in ("None", "Non-Linear")
        for budget in study.reading_budgets
    ]
    return Layout(["f", "variant", "budget"], cells, min(study.repeats, study.reading_repeats))


@dataclass(frozen=True)
class Declaration:
    title: str
    z: Noise
    layout: Callable[[Membership, Noise], Layout]


_constants = partial(_by_multiplier, names=CONSTANTS)
_extracted = partial(_by_multiplier, extracted=True)
TABLES = {
    "exp1_randomized": Declaration("Experiment 1: Constant p, randomized", "single", _constants),
    "exp1_deterministic": Declaration(
        "Experiment 1: Constant p, not randomized", "ones", _constants
    ),
    "exp2_randomized": Declaration("Experiment 2: Learned p, randomized", "single", _by_multiplier),
    "exp2_deterministic": Declaration(
        "Experiment 2: Learned p, not randomized", "ones", _by_multiplier
    ),
    "exp3_scales": Declaration("Experiment 3: Fixed scales, by budget", "single", _by_scale),
    "exp4_variants": Declaration(
        "Experiment 4: Monte Carlo, learned p", "expected", _by_multiplier
    ),
    "exp4_scales": Declaration(
        "Experiment 4: Monte Carlo, fixed scales, by budget", "expected", _by_scale
    ),
    "exp5_randomized": Declaration("Experiment 5: Remedies, randomized", "expected", _remedies),
    "exp5_deterministic": Declaration("Experiment 5: Remedies, not randomized", "ones", _remedies),
    "exp6_randomized": Declaration("Experiment 6: Extraction, randomized", "expected", _extracted),
    "exp6_deterministic": Declaration(
        "Experiment 6: Extraction, not randomized", "ones", _extracted
    ),
    "exp6_scales": Declaration(
        "Experiment 6: Extraction, fixed scales, by budget",
        "expected",
        partial(_by_scale, extracted=True),
    ),
    "appendix_scales": Declaration(
        "Appendix: Every fixed scale, by budget", "single", partial(_by_scale, every=True)
    ),
    "attack_readings": Declaration(
        "Other readings of the attack classifier f, by budget", "ones", _readings
    ),
}


def declare(experiments: Experiments) -> dict[str, MembershipTable]:
    """All of them, since a job fits the runs of several tables together."""
    layouts = {id: table.layout(experiments.study, table.z) for id, table in TABLES.items()}
    repeats: dict[Run, int] = {}
    for layout in layouts.values():
        repeats |= {c.run: max(repeats.get(c.run, 0), layout.repeats) for c in layout.cells}
    fits = experiments.fits(repeats)

    tables = {}
    for id, layout in layouts.items():
        method = layout.note + NOISE_IN_WORDS[TABLES[id].z].format(experiments.study.smoothing)
        tables[id] = MembershipTable(
            title=TABLES[id].title,
            caption=f"{method} Test accuracy, mean ± standard deviation over {layout.repeats} "
            f"repeats on {counted_targets(min(layout.repeats, len(experiments.shuffles)))}, of an "
            "attacker who knows the training half's membership.",
            keys=layout.keys,
            cells=[
                (c.labels, FitAccuracy(fits=fits[c.run][: layout.repeats], by_vote=c.by_vote))
                for c in layout.cells
            ],
        ).cite(PUBLISHED, id)
    return tables
