"""The verdict, in both directions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulations
from threadpoolctl import threadpool_info

from pipeline_lib import api
from pipeline_lib.audit import learners
from pipeline_lib.audit.labels import categories
from pipeline_lib.audit.reading.files import read_references, read_target
from pipeline_lib.audit.reading.layout import Layout
from pipeline_lib.audit.verdict import audit
from pipeline_lib.errors import PerturblabError


@pytest.fixture
def of_fault(shared):
    def run(name, references=None, others=None, models=None, seed=0):
        folder = shared.parent / "faults"
        saved = read_target(folder / name, Layout(), others and folder / others)
        found = references and read_references([folder / references], saved, Layout())
        found = found and found.take(slice(models), slice(None))
        return audit(saved.predictions, None, found, groups=saved.groups, seed=seed)

    return run


def of_attack(result, name):
    return result.attacks.set_index("attack").loc[name]


def model(member, gain, seed=0):
    """Two classes, whose members' log-odds are higher by `gain`."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=len(member))
    log_odds = random.normal(1, 1, len(member)) + gain * member
    return api.Predictions.of(log_odds * (2 * labels - 1), member, labels, "logits")


@pytest.mark.parametrize(
    ("name", "note"),
    [("no_leak_grouped", "80 people"), ("no_leak_class_balance", "shares of the labels differ")],
)
def test_faults_with_no_leak(of_fault, name, note):
    result = of_fault(f"verdicts/{name}.csv")
    assert (result.leaks, result.leak, result.epsilon, result.exposed.sum()) == (False, 0.5, 0, 0)
    assert note in result.verdict


def test_the_fault_with_a_few_memorised_records(of_fault, shared):
    first, second = (
        of_fault("verdicts/outliers_small.csv", "verdicts/outliers_small_refs.npz", seed=seed)
        for seed in (0, 1)
    )
    table = pd.read_csv(shared.parent / "faults/verdicts/outliers_small.csv")
    assert first.attacks.auc.max() < 0.55 < 0.6 < first.leak
    assert first.exposed[(table.outlier == 1) & (table.member == 1)].all()
    assert first.exposed.sum() <= 25
    assert np.array_equal(first.exposed, second.exposed)


@pytest.mark.parametrize(
    ("references", "models", "area", "served"),
    [
        ("paired16", None, 0.855, 2000),
        ("random16", None, 0.855, 1999),
        ("random4", None, 0.82, 1759),
        ("random4", 1, 0.77, 0),
    ],
)
def test_the_fault_with_exact_zeros_and_few_references(of_fault, references, models, area, served):
    result = of_fault("verdicts/rf_target.csv", f"verdicts/rf_refs_{references}.npz", models=models)
    online = of_attack(result, "lira_online")
    assert min(online.auc, of_attack(result, "rmia").auc) > area
    assert online.records == served
    assert references != "paired16" or online.tpr_at_1pct_fpr >= 0.2
    assert result.sizes == (1000, 1000)


def test_the_fault_with_rounded_scores(of_fault):
    exact, rounded = (
        of_fault(f"verdicts/gb_{name}.csv", f"verdicts/gb_{name}_refs.npz")
        .attacks.set_index("attack")
        .auc
        for name in ("exact", "round2")
    )
    assert (rounded - exact)[["lira_online", "lira_offline", "rmia"]].min() > -0.015
    assert exact["lira_online"] > 0.67


def test_the_fault_with_huge_logits(of_fault):
    result = of_fault("verdicts/saturated_gap150.csv")
    assert result.leaks
    for name in ("confidence", "entropy", "modified_entropy"):
        assert of_attack(result, name).auc == pytest.approx(0.98, abs=0.005)


SAME = ["one_column", "names_prefixed", "bool_labels", "svm_labels", "y_true", "log_proba", "train"]


def test_the_faults_layouts(of_fault):
    plain = of_fault("layouts/plain.csv")
    assert plain.leaks
    for name in [*(f"{stem}.csv" for stem in SAME), "p.parquet", "p.xlsx"]:
        result = of_fault(f"layouts/{name}", others="layouts/test.csv" if "train" in name else None)
        pd.testing.assert_frame_equal(result.attacks, plain.attacks)
    area = of_attack(plain, "confidence").auc
    assert of_attack(of_fault("layouts/losses.csv"), "loss").auc == pytest.approx(area)
    unseen = of_fault("layouts/class_only_in_test.csv")
    assert (unseen.sizes, np.isnan(unseen.risk).sum()) == ((100, 97), 3)
    assert of_attack(unseen, "confidence").auc == pytest.approx(area, abs=0.01)
    assert of_attack(of_fault("layouts/regression.csv"), "loss").auc == pytest.approx(
        0.78, abs=0.01
    )


@pytest.mark.parametrize("simulation", simulations.NO_LEAK)
def test_false_alarms_are_rare(simulation):
    """`python -m benchmarks --only verdicts` runs 200 of each."""
    inputs = (simulation(np.random.default_rng(seed), records=640) for seed in range(10))
    assert sum(audit(**each).leaks for each in inputs) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_a_few_memorised_records_are_found_and_fail_the_gate(seed):
    assert audit(**simulations.memorised_few(np.random.default_rng(seed))).leak > 0.55


def test_copies_and_unequal_classes_do_not_hide_a_leak():
    target = model(np.arange(600) % 2 == 0, gain=1)
    area = of_attack(audit(target), "confidence").auc
    copied = audit(target.take(np.repeat(np.arange(600), np.arange(600) % 5 + 1)))
    assert copied.leaks
    assert copied.sizes == pytest.approx((300, 300), abs=2)
    assert of_attack(copied, "confidence").auc == pytest.approx(area, abs=0.003)
    unequal = audit(
        target.take(np.flatnonzero(~target.member | (target.labels == 0) | (np.arange(600) < 200)))
    )
    assert unequal.leaks
    assert of_attack(unequal, "confidence").auc == pytest.approx(area, abs=0.04)


def test_equal_rows_of_different_records_do_not_hide_a_leak():
    member, labels = np.arange(1000) < 500, np.arange(1000) % 2
    predicted = np.where(np.arange(1000) < 850, labels, 1 - labels)
    result = audit(api.Predictions.of(predicted, member, labels, "labels"))
    assert (result.leaks, result.sizes) == (True, (500, 500))
    assert of_attack(result, "correctness").auc == pytest.approx(0.65)


@pytest.mark.parametrize("decimals", [2, 16])
@pytest.mark.parametrize("memorised", [0.9, 0.999, 1 - 1e-6])
def test_members_on_a_plateau_are_not_taken_for_copies(memorised, decimals):
    target = model(np.arange(1000) < 500, gain=0)
    own = np.where(np.arange(1000) < 100, memorised, 1 / (1 + np.exp(-target.log_odds)))
    scores = np.where(target.labels, own, 1 - own).round(decimals)
    result = audit(api.Predictions.of(scores, target.member, target.labels, "probabilities"))
    assert result.leak > 0.55
    assert result.sizes == pytest.approx((500, 500), abs=2)


def test_named_ids_are_trusted_over_equal_rows():
    copies = model(np.arange(100) < 50, gain=0).take(np.arange(300) // 3)
    assert audit(copies).sizes == (50, 50)
    assert audit(model(np.arange(9000) < 3000, gain=0)).sizes == (3000, 6000)
    assert audit(copies, groups=np.arange(300)).sizes == (150, 150)


def test_bands_split_a_skewed_column_and_name_no_value():
    gains = np.r_[np.zeros(900), 1234.5 * np.arange(1, 100), 98765432, np.nan]
    codes, names = categories(pd.Series(gains))
    assert names == ["up to 0", "over 0, up to 62000", "over 62000", "(empty)"]
    assert np.bincount(codes).tolist() == [900, 50, 50, 1]


@pytest.mark.parametrize("count", [1, 3])
def test_references_that_mirror_the_target_raise_no_alarm(count):
    """As when one of several paired models serves as the target."""
    given = simulations.referenced(np.random.default_rng(0), 4000, 4, memorised=0)
    target, others = given["target"], given["references"]
    target = replace(target, member=others.inside[0])
    result = audit(target, None, others.take(slice(1, 1 + count), slice(None)))
    assert not result.leaks
    assert "depend on the target's" in result.verdict


@pytest.mark.parametrize("scale", [1, 1000])
def test_reference_attacks_keep_their_strength_at_any_scale(scale):
    random = np.random.default_rng(0)
    ease, labels = random.normal(5, 1.5, 600), np.ones(600)

    def one():
        member = random.random(600) < 0.5
        logits = scale * (ease + member + random.normal(0, 0.3, 600))
        return api.Predictions.of(logits, member, labels, "logits")

    areas = api.audit(one(), references=[one() for _ in range(8)]).attacks.set_index("attack").auc
    assert areas["confidence"] < 0.75
    assert areas[["lira_online", "lira_offline", "rmia"]].min() > 0.9


def test_a_leak_in_one_subgroup_is_found_there_and_only_there():
    member, site = np.arange(4000) % 2 == 0, np.arange(4000) // 200
    by = pd.DataFrame(
        {
            "site": [f"s{n}" for n in site],
            "age": np.arange(4000) % 97,
            "name": np.arange(4000).astype(str),
        }
    )
    result = api.audit(
        model(member, gain=np.where(site == 7, 1.2, 0)), by=by.assign(name="x" + by.name)
    )
    table = result.subgroups
    assert result.leaks
    assert table.value[table.leaks].tolist() == ["s7"]
    assert table.column.value_counts().to_dict() == {"site": 20, "age": 4, "label": 2}
    assert (table.auc_low > 0.5).sum() == 1


def test_what_cannot_be_compared_is_refused():
    target = model(np.arange(200) < 100, gain=0)
    with pytest.raises(PerturblabError, match="5 members and 5 non-members"):
        api.audit(target, groups=np.arange(200) // 20)
    with pytest.raises(PerturblabError, match="no class in common"):
        api.audit(replace(target, labels=target.member.astype(int)))


def test_the_audit_works_on_one_thread(monkeypatch):
    seen, boosting = set(), learners.boosting

    def watched(*arguments, **keywords):
        seen.update(pool["num_threads"] for pool in threadpool_info())
        return boosting(*arguments, **keywords)

    monkeypatch.setattr(learners, "boosting", watched)
    api.audit(model(np.arange(100) < 50, gain=0))
    assert seen == {1}
