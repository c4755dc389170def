import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from peers import sacroml_lira
from scipy.stats import mannwhitneyu, norm
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from pipeline_lib.api import PerturblabError, Predictions, audit
from pipeline_lib.audit import defences, learners, likelihood, metrics
from pipeline_lib.audit.halves import reference_half
from pipeline_lib.audit.predictions import References
from pipeline_lib.audit.suite import run_attacks


def simulate(seed, member, leak=2.0):
    """A model's predictions on records whose labels and difficulty are always the same."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
    labels, ease = fixed.integers(4, size=len(member)), fixed.normal(size=len(member)) * 2
    logits = random.normal(size=(len(member), 4)) * 0.5
    logits[np.arange(len(member)), labels] += ease + leak * member
    return Predictions.of(logits, member, labels)


def references(count, records):
    return [simulate(100 + n, reference_half(records, n, 0)) for n in range(count)]


@pytest.fixture
def quick(monkeypatch):
    """Fewer steps weaken the networks, which the tests of validity do not depend on."""
    monkeypatch.setattr(learners, "NETWORK_STEPS", 10)
    monkeypatch.setattr(learners, "SLIDES_STEPS", 5)


@given(st.integers(0, 10**6), st.sampled_from([2, 5, 1000]))
def test_metrics_agree_with_scikit_learn_and_scipy(seed, levels):
    random = np.random.default_rng(seed)
    member = np.arange(700) < random.integers(20, 200)
    score = (random.integers(levels, size=700) + member * random.integers(2, size=700)).astype(
        float
    )
    fpr, tpr, thresholds = roc_curve(member, score, drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc(score, member), (fpr, tpr, thresholds))
    area, low, high, z = metrics.auc(score, member)
    assert low < area == pytest.approx(roc_auc_score(member, score)) and area < high
    test = mannwhitneyu(score[member], score[~member], use_continuity=False, method="asymptotic")
    assert 2 * norm.sf(abs(z)) == pytest.approx(test.pvalue)
    assert metrics.tpr_at(score, member, 0.01)[0] == tpr[fpr <= 0.01].max()
    assert metrics.tpr_at(score, member, 0.001) is None
    accuracy = metrics.balanced_accuracy(score > 0, member)[0]
    assert accuracy == pytest.approx(balanced_accuracy_score(member, score > 0))


def test_intervals_cover_the_truth():
    random, member, covered = np.random.default_rng(0), np.arange(2000) < 1000, []
    truths = norm.cdf(0.5), norm.cdf(2**-0.5), norm.sf(norm.isf(0.01) - 1)
    for _ in range(300):
        score = random.normal(size=2000) + member
        found = [metrics.balanced_accuracy(score > 0.5, member), metrics.auc(score, member)]
        found.append(metrics.tpr_at(score, member, 0.01))
        covered.append([f[1] <= truth <= f[2] for f, truth in zip(found, truths, strict=True)])
    assert all(0.91 <= share <= 0.99 for share in np.mean(covered, 0))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("plain", [0.687, 0.763, 0.616, 0.781]), ("defended", [0.687, 0.691, 0.521, 0.688])],
)
def test_song_and_mittals_accuracies(shared, quick, kind, expected):
    saved = np.load(shared / "location30-predictions.npz")
    target, shadow = (
        Predictions.of(*(saved[f"{who}_{part}"] for part in (kind, "member", "label")))
        for who in ("target", "shadow")
    )
    accuracy = audit(target, shadow).attacks.set_index("attack").accuracy
    names = ["correctness", "confidence", "entropy", "modified_entropy"]
    assert accuracy[names].tolist() == pytest.approx(expected, abs=0.0005 + 1e-9)


def test_lira_agrees_with_sacroml():
    pytest.importorskip("sacroml")
    target, others = simulate(1, np.arange(200) < 100), References.of(references(64, 200))
    given = (target.probabilities.astype(float), target.labels, others)
    online = likelihood.lira_online(target.log_odds, others)
    np.testing.assert_allclose(online, sacroml_lira("online-carlini", *given)(), atol=0.01)
    offline = norm.cdf(likelihood.lira_offline(target.log_odds, others))
    np.testing.assert_allclose(offline, sacroml_lira("offline", *given)(), atol=1e-3)


def test_reference_models_strengthen_the_audit():
    member = np.arange(600) % 3 == 0
    result = audit(simulate(1, member), simulate(2, np.arange(600) < 300), references(8, 600))
    table = result.attacks.set_index("attack")
    assert result.leaks
    assert not result.skipped
    assert min(table.auc[["lira_online", "lira_offline", "stacked"]]) > 0.95
    assert min(table.accuracy[["lira_online", "lira_offline", "stacked"]]) > 0.9
    assert table.auc["rmia"] > table.auc["confidence"] + 0.05
    assert abs(table.auc["shuffled_control"] - 0.5) < 0.09
    assert roc_auc_score(member, result.risk) == pytest.approx(table.auc["stacked"])


def test_missing_inputs_are_reported(quick):
    target = simulate(1, np.arange(100) < 50)
    outside = [simulate(n, np.zeros(100, bool)) for n in (2, 3)]
    assert set(audit(target, references=outside).skipped) == {"shadow_network", "lira_online"}
    verdict = audit(Predictions.of(target.probabilities, target.member)).verdict
    assert "Not run: correctness needs true labels" in verdict
    with pytest.raises(PerturblabError, match="no non-members"):
        audit(simulate(1, np.ones(100, bool)))


def test_no_attack_sees_the_membership_of_a_record_that_it_scores(quick):
    target, known = simulate(1, np.arange(200) % 2 == 0), np.arange(200) < 100
    lied = Predictions(target.probabilities, target.member == known, target.labels)
    others = References.of(references(4, 200))
    runs = (run_attacks(version, None, others, folds=[known], seed=0) for version in (target, lied))
    for honest, fooled in zip(*runs, strict=True):
        assert np.array_equal(honest.score[~known], fooled.score[~known])
        assert np.array_equal(honest.decision[~known], fooled.decision[~known])


def test_false_alarms_are_rare(quick):
    alarms = sum(
        audit(
            simulate(seed, np.random.default_rng([seed, 2]).random(240) < 0.5, leak=0), seed=seed
        ).leaks
        for seed in range(100)
    )
    assert alarms <= 5
    assert audit(simulate(0, np.arange(240) < 120)).leaks


def test_simple_defences():
    scores = np.array([[0.1, 0.6, 0.3]])
    assert defences.top_k(scores, 2).tolist() == [[0, 0.6, 0.3]]
    assert defences.label_only(scores).tolist() == [[0, 1, 0]]
    assert np.allclose(defences.with_temperature(scores, 2), scores**0.5 / (scores**0.5).sum())
    costs = defences.utility(scores, defences.label_only(scores), np.array([2]))
    assert costs == pytest.approx({"model accuracy": 0, "Brier score": 2, "L1 distortion": 0.8})
