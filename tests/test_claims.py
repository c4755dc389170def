import numpy as np
import pytest
from scipy import stats

from pipeline_lib.reporting.claims import Condition, judge
from pipeline_lib.studies.membership.report.claims import deviation, ratio_of_deviations


def normal(value, error=1.0, above=0, **bars):
    def interval(miss):
        half = stats.norm.isf(miss / 2) * error
        return value - half, value + half

    return Condition("d", value, interval, above=above, **bars)


def verdict(*ways):
    return judge("", *ways, table="").verdict


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (normal(2.1), "holds"),
        (normal(1.9), "undecided"),
        (normal(-1.9), "undecided"),
        (normal(-2.1), "contradicted"),
        (normal(0, above=-3, below=3), "holds"),
        (normal(0, error=2, above=-3, below=3), "undecided"),
        (normal(5.1, above=-3, below=3), "contradicted"),
        (normal(9, error=np.nan), "undecided"),
    ],
)
def test_a_verdict_needs_the_whole_interval(condition, expected):
    assert verdict([condition]) == expected


def test_a_choice_among_rows_widens_the_intervals():
    assert verdict([normal(2.1)] * 5) == "holds"
    assert verdict([normal(2.1)], *[[normal(0)]] * 4) == "undecided"
    assert verdict([normal(2.7)], *[[normal(-9)]] * 4) == "holds"
    assert verdict([normal(-2.1), *[normal(9)] * 4]) == "undecided"
    assert verdict([normal(-2.7), *[normal(9)] * 4]) == "contradicted"
    assert verdict([normal(-9)], [normal(0)]) == "undecided"


def test_the_evidence_is_what_decides():
    conditions = [normal(value) for value in (9, 8, -7, 6, 5)]
    evidence = judge("", conditions, table="").evidence
    assert "d is -7.000 [-9.576, -4.424], and must be above 0." in evidence
    assert "+9" not in evidence


def test_two_repeats_do_not_show_that_accuracy_varies_widely():
    assert verdict([ratio_of_deviations("", 0.004 / 0.0025, repeats=2, above=1.5)]) == "undecided"
    assert verdict([ratio_of_deviations("", 0.06 / 0.003, repeats=10, above=1.5)]) == "holds"
    assert verdict([deviation("", np.nan, repeats=1, above=0.01)]) == "undecided"


def test_the_intervals_of_deviations_cover_the_truth():
    draws = np.random.default_rng(0).normal(size=(400, 2, 5)).std(2, ddof=1) * [3, 1]
    for make, values in ((deviation, draws[:, 0]), (ratio_of_deviations, np.divide(*draws.T))):
        intervals = [make("", value, repeats=5, above=0).interval(0.05) for value in values]
        assert np.mean([low < 3 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)
