"""The slides' observations and conclusions, each tested on this run's repeats."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from pipeline_lib.reporting.claims import Claim, Condition, Interval, judge
from pipeline_lib.reporting.tables import over_repeats
from pipeline_lib.studies.membership.report.results import Results

# A gain must pass a point to count, and "no better" allows two.
GAIN, SLACK, NEAR_CHANCE = 0.01, 0.02, 0.05
# "Varies widely": a standard deviation of over a point, and so many times that with no p.
WIDE, WIDER = 0.01, 1.5
CONSTANTS, LEARNED = ("Const Vec", "Const Scaler"), ("Linear", "Non-Linear")
EVERY_P = (*LEARNED, *CONSTANTS)
# The tables in which z is 1, a single draw, and averaged over draws.
ONES, NOISY, EXPECTED = "exp2_deterministic", "exp2_randomized", "exp4_variants"


def _difference(name: str, values: pd.Series, *, above: float, below: float) -> Condition:
    """`values` has one for each target and repeat."""

    def interval(miss: float) -> Interval:
        targets = values.index.get_level_values("target")
        row = over_repeats(values, (-1, 1), clusters=targets, miss=miss)
        return row["low"], row["high"]

    return Condition(name, values.mean(), interval, above, below)


def _gain(name: str, values: pd.Series) -> Condition:
    return _difference(name, values, above=GAIN, below=math.inf)


def _no_gain(name: str, values: pd.Series) -> Condition:
    return _difference(name, values, above=-math.inf, below=SLACK)


def _at_chance(name: str, accuracies: pd.Series) -> Condition:
    return _difference(f"{name} - 0.5", accuracies - 0.5, above=-NEAR_CHANCE, below=NEAR_CHANCE)


def deviation(name: str, value: float, *, repeats: int, above: float) -> Condition:
    """A standard deviation. Its cells share their repeats, so together they count as one."""

    def interval(miss: float) -> Interval:
        low, high = stats.chi2.ppf([1 - miss / 2, miss / 2], repeats - 1) / max(repeats - 1, 1)
        return value / np.sqrt(low), value / np.sqrt(high)

    return Condition(name, value, interval, above=above, written=".3f")


def ratio_of_deviations(name: str, value: float, *, repeats: int, above: float) -> Condition:
    def interval(miss: float) -> Interval:
        factor = np.sqrt(stats.f.ppf(1 - miss / 2, repeats - 1, repeats - 1))
        return value / factor, value * factor

    return Condition(name, value, interval, above=above, written=".2f")


class _Defended:
    """The slides' attacks at the budgets above 0."""

    def __init__(self, results: Results) -> None:
        self._table = cache(results.repeats)
        budgets = self._table(ONES).budget.unique().tolist()
        self._budgets = [budget for budget in budgets if budget != "0"] or budgets
        self.repeats = self._table(ONES).repeat.nunique()

    def runs(self, table: str, *names: str) -> pd.DataFrame:
        frame = self._table(table)
        chosen = frame["scale" if "scale" in frame else "variant"].isin(names) if names else True
        return frame[frame.budget.isin(self._budgets) & chosen]

    def mean(self, table: str, *names: str) -> pd.Series:
        """Each repeat's accuracy, averaged over the budgets."""
        return self.runs(table, *names).groupby(["target", "repeat"]).accuracy.mean()

    def deviations(self, table: str, *names: str) -> pd.Series:
        """Over the repeats, for each variant and budget."""
        return self.runs(table, *names).groupby(["variant", "budget"]).accuracy.std()


def _one_draw(runs: _Defended) -> Iterator[Claim]:
    none = runs.mean(ONES, "None")
    yield judge(
        "Smoothing with a random constant p does no better than none.",
        [_no_gain(f"{name} - None", runs.mean(NOISY, name) - none) for name in CONSTANTS],
        table=NOISY,
    )
    wide, narrow = runs.deviations(NOISY, *CONSTANTS), runs.deviations(ONES, "None")
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.divide(wide.mean(), narrow.mean())
    yield judge(
        "Accuracy varies widely between repeats when p is a random constant.",
        [
            deviation("The standard deviation", wide.mean(), repeats=runs.repeats, above=WIDE),
            ratio_of_deviations("Its ratio to None's", ratio, repeats=runs.repeats, above=WIDER),
        ],
        table=NOISY,
    )
    for names in (CONSTANTS, LEARNED):
        yield judge(
            f"With {' and '.join(names)}, z = 1 beats a random z.",
            [_gain(f"The gain of {n}", runs.mean(ONES, n) - runs.mean(NOISY, n)) for n in names],
            table=ONES,
        )
    yield judge(
        "A constant p does not help even with z = 1.",
        [_no_gain(f"{name} - None", runs.mean(ONES, name) - none) for name in CONSTANTS],
        table=ONES,
    )
    scalar = runs.mean(ONES, "Const Scaler")
    yield judge(
        "Even the best fixed scale does no better than z = 1.",
        [
            _no_gain(f"Scale {scale} - Const Scaler", runs.mean("exp3_scales", scale) - scalar)
            for scale in runs.runs("exp3_scales").scale.unique()
        ],
        table="exp3_scales",
    )


def _monte_carlo(runs: _Defended) -> Iterator[Claim]:
    ratio = (runs.deviations(NOISY, *EVERY_P) / runs.deviations(EXPECTED, *EVERY_P)).median()
    name = "The median ratio of standard deviations, one draw's to Monte Carlo's,"
    yield judge(
        "Monte Carlo averaging lowers the variance in most cases.",
        [ratio_of_deviations(name, ratio, repeats=runs.repeats, above=1)],
        table=EXPECTED,
    )
    gain = runs.mean(EXPECTED, *EVERY_P) - runs.mean(NOISY, *EVERY_P)
    yield judge(
        "Monte Carlo averaging improves on a single draw.",
        [_gain("The mean gain of all variants", gain)],
        table=EXPECTED,
    )
    yield judge(
        "Monte Carlo averaging does no better than z = 1.",
        [
            _no_gain(f"The gain of {n}", runs.mean(EXPECTED, n) - runs.mean(ONES, n))
            for n in EVERY_P
        ],
        table=EXPECTED,
    )


def _remedies(runs: _Defended) -> Iterator[Claim]:
    remedies = "exp5_randomized"
    augmented = runs.mean(remedies, "Augment")
    yield judge(
        "Augmenting the data makes a constant p work better.",
        [_gain("Augment - Const Scaler", augmented - runs.mean(EXPECTED, "Const Scaler"))],
        table=remedies,
    )
    yield judge(
        "The majority vote scores at chance.",
        [_at_chance("One-Hot", runs.mean(remedies, "One-Hot"))],
        table=remedies,
    )
    yield judge(
        "Attacks on an extracted model score at chance.",
        [_at_chance(z, runs.mean(f"exp6_{z}")) for z in ("randomized", "deterministic")],
        table="exp6_randomized",
    )
    rivals = {
        "one draw": runs.mean(NOISY, "Non-Linear"),
        "Monte Carlo": runs.mean(EXPECTED, "Non-Linear"),
        "Augment": augmented,
        "None": runs.mean(ONES, "None"),
    }
    best = runs.mean(ONES, "Non-Linear")
    yield judge(
        "A deterministic non-linear p beats randomized smoothing.",
        [_gain(f"Its gain on {name}", best - rival) for name, rival in rivals.items()],
        table=ONES,
    )


def claims(results: Results) -> list[Claim]:
    runs = _Defended(results)
    return [*_one_draw(runs), *_monte_carlo(runs), *_remedies(runs)]
