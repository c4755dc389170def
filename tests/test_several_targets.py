"""The membership study on several targets."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pipeline_lib.audit.metrics import balanced_accuracy, with_ends
from pipeline_lib.reporting.tables import over_repeats
from pipeline_lib.studies.membership.report.results import over_splits


def t_interval(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def test_an_interval_covers_the_choice_of_target():
    by_target = np.array([[0.70, 0.71], [0.80, 0.79], [0.75, 0.77]])
    values, targets = by_target.ravel(), [4, 4, 0, 0, 9, 9]
    for clusters, independent in [(targets, by_target.mean(1)), (None, values), ([0] * 6, values)]:
        row = over_repeats(values, clusters=clusters)
        assert (row["low"], row["high"]) == pytest.approx(t_interval(independent))
        assert row["sd"] == pytest.approx(values.std(ddof=1))


def test_the_tables_rest_on_all_targets(finished):
    folder = finished.folder / "results/tiny"
    alone = (folder / "memguard.h5").read_bytes()
    finished.configure(membership={"repeats": 3, "targets": 3})
    assert finished.build()["release"] == 2
    assert (folder / "memguard.h5").read_bytes() == alone

    accuracies, members = [], set()
    for path in finished.artifacts("release"):
        with h5py.File(path) as release:
            accuracies.append(np.mean(release["own_attack"][0] == release["member"][()]))
            members.add(frozenset(release["split_members"]))
    assert len(members) == 3
    memguard, targets, learned = (
        pd.read_csv(folder / f"tables/{id}.csv")
        for id in ("memguard", "targets", "exp2_deterministic")
    )
    own = memguard.set_index("measure").loc["own attack accuracy"]
    assert [own.low, own.high] == pytest.approx(np.clip(t_interval(accuracies), 0, 1), abs=1e-4)
    each = targets.pivot(index="target", columns="measure", values="value")
    assert each["own attack, budget 1"].tolist() == pytest.approx(accuracies, abs=1e-4)
    non_linear = learned.set_index("variant").value["Non-Linear"]
    assert each["non-linear p, budget 1"].mean() == pytest.approx(non_linear, abs=1e-4)


def test_the_interval_over_splits_of_the_same_records_holds_the_true_accuracy():
    random, member, held = np.random.default_rng(0), np.arange(400) % 2 == 0, []
    for _ in range(100):
        decision = member == (random.random(400) < 0.8)
        halves = [random.permutation(400)[:200] for _ in range(10)]
        splits = [with_ends("accuracy", balanced_accuracy(decision[h], member[h])) for h in halves]
        row = over_splits(splits, "accuracy")
        held.append(row["low"] < 0.8 < row["high"])
        assert row["high"] - row["low"] < 0.14
    assert np.mean(held) >= 0.95  # Student's t over the splits holds it about half of the time.
