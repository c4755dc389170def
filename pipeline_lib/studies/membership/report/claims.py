"""The slides' observations and conclusions, each tested on this run's repeats."""

from collections.abc import Iterator
from functools import cache

import pandas as pd

from pipeline_lib.reporting.tables import Claim, over_repeats
from pipeline_lib.studies.membership.report.results import Results

# A gain must pass a point to count, and "no better" allows two.
GAIN, SLACK, NEAR_CHANCE = 0.01, 0.02, 0.05
CONSTANTS = ("Const Vec", "Const Scaler")


def _judge(claim: str, differences: dict[str, pd.Series], bar: float, below: bool = False) -> Claim:
    """`differences` hold a value for each target and repeat."""
    found = {
        name: over_repeats(values, (-1, 1), clusters=values.index.get_level_values("target"))
        for name, values in differences.items()
    }
    holds = all(row["high"] < bar if below else row["low"] > bar for row in found.values())
    evidence = "; ".join(
        f"{name}: {row['value']:+.3f}"
        + (f" [{row['low']:+.3f}, {row['high']:+.3f}]" if pd.notna(row["low"]) else " (one repeat)")
        for name, row in found.items()
    )
    rule = f"Each 95% interval must lie {'below' if below else 'above'} {bar:g}."
    return Claim(claim, holds, f"{evidence}. {rule}")


def claims(results: Results) -> Iterator[Claim]:
    repeats = cache(results.repeats)
    budgets = repeats("exp2_deterministic").budget.unique().tolist()
    defended = [budget for budget in budgets if budget != "0"] or budgets

    def runs(table: str, *names: str) -> pd.DataFrame:
        frame = repeats(table)
        chosen = frame["scale" if "scale" in frame else "variant"].isin(names) if names else True
        return frame[frame.budget.isin(defended) & chosen]

    def mean(table: str, *names: str) -> pd.Series:
        """Each repeat's accuracy, averaged over the budgets above 0."""
        return runs(table, *names).groupby(["target", "repeat"]).accuracy.mean()

    def spread(table: str, *names: str) -> float:
        return float(runs(table, *names).groupby(["variant", "budget"]).accuracy.std().mean())

    none, ones, noisy = mean("exp2_deterministic", "None"), "exp2_deterministic", "exp2_randomized"
    expected, learned = "exp4_variants", ("Linear", "Non-Linear")
    yield _judge(
        "Smoothing with a random constant p does no better than none.",
        {f"{name} - None": mean(noisy, name) - none for name in CONSTANTS},
        SLACK,
        below=True,
    )
    wide, narrow = spread(noisy, *CONSTANTS), spread(ones, "None")
    yield Claim(
        "Accuracy varies widely between repeats when p is a random constant.",
        wide > 1.5 * narrow,
        f"Standard deviation {wide:.3f}, against {narrow:.3f} with no p. The bar is 1.5 times.",
    )
    for names in (CONSTANTS, learned):
        yield _judge(
            f"With {' and '.join(names)}, z = 1 beats a random z.",
            {f"{name}, z = 1 - random": mean(ones, name) - mean(noisy, name) for name in names},
            GAIN,
        )
    yield _judge(
        "A constant p does not help even with z = 1.",
        {f"{name} - None": mean(ones, name) - none for name in CONSTANTS},
        SLACK,
        below=True,
    )
    by_scale = runs("exp3_scales").groupby("scale").accuracy.mean()
    top = str(by_scale.idxmax())
    yield _judge(
        "Even the best fixed scale does no better than z = 1.",
        {f"scale {top} - Const Scaler": mean("exp3_scales", top) - mean(ones, "Const Scaler")},
        SLACK,
        below=True,
    )
    every_p = (*learned, *CONSTANTS)
    before, after = (
        runs(table, *every_p).groupby(["variant", "budget"]).accuracy.std()
        for table in (noisy, expected)
    )
    yield Claim(
        "Monte Carlo averaging lowers the variance in most cases.",
        bool((after < before).mean() > 0.5),
        f"The standard deviation falls in {(after < before).sum()} of {len(after)} cells.",
    )
    yield _judge(
        "Monte Carlo averaging improves on a single draw.",
        {"Monte Carlo - single, all variants": mean(expected, *every_p) - mean(noisy, *every_p)},
        GAIN,
    )
    yield _judge(
        "Monte Carlo averaging does no better than z = 1.",
        {
            f"{name}, Monte Carlo - z = 1": mean(expected, name) - mean(ones, name)
            for name in every_p
        },
        SLACK,
        below=True,
    )
    augmented = mean("exp5_randomized", "Augment")
    gain = {"Augment - Const Scaler": augmented - mean(expected, "Const Scaler")}
    yield _judge("Augmenting the data makes a constant p work better.", gain, GAIN)
    voted = {"One-Hot - 0.5": mean("exp5_randomized", "One-Hot") - 0.5}
    yield _judge("The majority vote scores at chance.", voted, NEAR_CHANCE, below=True)
    extracted = {
        "randomized - 0.5": mean("exp6_randomized") - 0.5,
        "deterministic - 0.5": mean("exp6_deterministic") - 0.5,
    }
    yield _judge(
        "Attacks on an extracted model score at chance.", extracted, NEAR_CHANCE, below=True
    )
    rivals = {"one draw": mean(noisy, "Non-Linear"), "Monte Carlo": mean(expected, "Non-Linear")}
    rivals |= {"Augment": augmented, "None": none}
    yield _judge(
        "A deterministic non-linear p beats randomized smoothing.",
        {f"z = 1 - {name}": mean(ones, "Non-Linear") - rival for name, rival in rivals.items()},
        GAIN,
    )
