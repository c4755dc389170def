"""The attacks and their measures, against peers and plain forms."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peers import sacroml_lira
from scipy.special import softmax
from scipy.stats import entropy, mannwhitneyu, norm
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from pipeline_lib.api import PerturblabError, Predictions, audit
from pipeline_lib.audit import bounds, defences, likelihood, metrics, significance
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.halves import reference_half
from pipeline_lib.audit.metrics import Curve
from pipeline_lib.audit.noisy_classifier import NoisyClassifier
from pipeline_lib.audit.probes import Probes
from pipeline_lib.audit.references import References
from pipeline_lib.audit.small_network import SmallNetwork
from pipeline_lib.audit.suite import run_attacks
from pipeline_lib.audit.units import Units
from pipeline_lib.models.perceptron import Perceptron


def one_class(member):
    return Cohort.of(member, np.zeros(len(member), int))


def simulate(seed, member, leak=2.0):
    """A model's predictions on records whose labels and difficulty are always the same."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
    labels, ease = fixed.integers(4, size=len(member)), fixed.normal(size=len(member)) * 2
    logits = random.normal(size=(len(member), 4)) * 0.5
    logits[np.arange(len(member)), labels] += ease + leak * member
    return Predictions.of(logits, member, labels)


def references(count, records):
    return [simulate(100 + n, reference_half(records, n, 0)) for n in range(count)]


@given(st.integers(0, 10**6), st.sampled_from([2, 5, 1000]))
def test_metrics_agree_with_scikit_learn_and_scipy(seed, levels):
    random = np.random.default_rng(seed)
    member = np.arange(700) < random.integers(20, 200)
    score = (random.integers(levels, size=700) + member * random.integers(2, size=700)).astype(
        float
    )
    fpr, tpr, thresholds = roc_curve(member, score, drop_intermediate=False)
    curve, cohort = Curve.of(score, member), one_class(member)
    np.testing.assert_allclose((curve.fpr, curve.tpr, curve.thresholds), (fpr, tpr, thresholds))
    area, low, high = metrics.auc(curve, cohort)
    assert low < area == pytest.approx(roc_auc_score(member, score)) and area < high
    weight = random.random(700)
    weighted = roc_auc_score(member, score, sample_weight=weight)
    assert Curve.of(score, member, weight).area == pytest.approx(weighted)
    test = mannwhitneyu(score[member], score[~member], use_continuity=False, method="asymptotic")
    assert 2 * norm.sf(abs(significance.rank_z(curve, cohort))) == pytest.approx(test.pvalue)
    assert metrics.tpr_at(curve, 0.01)[0] == tpr[fpr <= 0.01].max()
    assert metrics.tpr_at(curve, 0.001) is None
    accuracy = metrics.balanced_accuracy(score > 0, member)[0]
    assert accuracy == pytest.approx(balanced_accuracy_score(member, score > 0))


def test_intervals_cover_the_truth():
    random, member, covered = np.random.default_rng(0), np.arange(2000) < 1000, []
    truths = norm.cdf(0.5), norm.cdf(2**-0.5), norm.sf(norm.isf(0.01) - 1)
    for _ in range(300):
        score = random.normal(size=2000) + member
        curve, cohort = Curve.of(score, member), one_class(member)
        found = [metrics.balanced_accuracy(score > 0.5, member), metrics.auc(curve, cohort)]
        found.append(metrics.tpr_at(curve, 0.01))
        covered.append([f[1] <= truth <= f[2] for f, truth in zip(found, truths, strict=True)])
    assert all(0.91 <= share <= 0.99 for share in np.mean(covered, 0))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("plain", [0.687, 0.763, 0.616, 0.781]), ("defended", [0.687, 0.691, 0.521, 0.688])],
)
def test_song_and_mittals_accuracies(shared, kind, expected):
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
    target = simulate(1, np.arange(200) < 100)
    others = References.of(references(64, 200), target)
    given = (np.exp(target.outputs.log_probabilities), target.labels, others)
    online = likelihood.lira_online(target.log_odds, others)
    np.testing.assert_allclose(online, sacroml_lira("online-carlini", *given)(), atol=0.01)
    offline = norm.cdf(likelihood.lira_offline(target.log_odds, others))
    np.testing.assert_allclose(offline, sacroml_lira("offline", *given)(), atol=1e-3)


def test_reference_models_strengthen_the_audit():
    member = np.arange(600) % 3 == 0
    result = audit(simulate(1, member), simulate(2, np.arange(600) < 300), references(8, 600))
    table = result.attacks.set_index("attack")
    assert result.leaks
    assert set(result.skipped) == {"label_robustness"}
    assert min(table.auc[["lira_online", "lira_offline", "stacked"]]) > 0.95
    assert min(table.accuracy[["lira_online", "lira_offline", "stacked"]]) > 0.9
    assert table.auc["rmia"] > table.auc["confidence"] + 0.05
    assert abs(table.auc["shuffled_control"] - 0.5) < 0.09
    assert roc_auc_score(member, result.risk) == pytest.approx(table.auc["stacked"])


def test_missing_inputs_are_reported():
    target = simulate(1, np.arange(100) < 50)
    outside = [simulate(n, np.zeros(100, bool)) for n in (2, 3)]
    assert set(audit(target, references=outside).skipped) == {
        "label_robustness",
        "shadow_network",
        "lira_online",
    }
    verdict = audit(Predictions.of(target.outputs.log_probabilities, target.member)).verdict
    assert "Not run: correctness needs scores for the classes and true labels" in verdict
    with pytest.raises(PerturblabError, match="no non-members"):
        audit(simulate(1, np.ones(100, bool)))


def test_no_attack_sees_the_membership_of_a_record_that_it_scores():
    target, known = simulate(1, np.arange(200) % 2 == 0), np.arange(200) < 100
    lied = Predictions(target.outputs, target.member == known, target.labels, target.names)
    others = References.of(references(4, 200), target)
    probes = Probes(np.random.default_rng(0).normal(size=(5, 200)), 32)
    runs = (
        run_attacks(
            each, None, others, probes=probes, cohort=one_class(each.member), folds=[known], seed=0
        ).outcomes
        for each in (target, lied)
    )
    for honest, fooled in zip(*runs, strict=True):
        assert np.array_equal(honest.score[~known], fooled.score[~known])
        assert np.array_equal(honest.decision[~known], fooled.decision[~known])


@given(st.integers(0, 10**6), st.sampled_from([0.1, 1, 8]))
def test_signals_order_records_as_the_plain_formulas_do(seed, scale):
    random = np.random.default_rng(seed)
    logits, labels = (
        np.clip(random.normal(size=(50, 4)), -1, 1) * scale,
        random.integers(4, size=50),
    )
    found = Predictions.of(logits, labels % 2, labels, "logits", range(4)).outputs.signals(labels)
    p, is_own = softmax(logits, 1), np.eye(4, dtype=bool)[labels]
    modified = -np.where(is_own, (1 - p) * np.log(p), p * np.log(1 - p)).sum(1)
    np.testing.assert_allclose(found["confidence"], np.log(p / (1 - p))[is_own], atol=1e-6)
    np.testing.assert_allclose(found["entropy"], -np.log(entropy(p, axis=1)), atol=1e-4)
    np.testing.assert_allclose(found["modified_entropy"], -np.log(modified), atol=1e-6)


def test_signals_keep_their_order_however_large_the_logits():
    gaps = np.geomspace(1, 1e6, 400)
    saturated = Predictions.of(np.c_[0 * gaps, gaps, -gaps], gaps > 50, np.ones(400), "logits")
    for score in saturated.outputs.signals(saturated.labels).values():
        assert (np.diff(score) > 0).all()


def test_the_small_network_is_the_slides_classifier():
    random, torch_random = np.random.default_rng(0), torch.Generator().manual_seed(0)
    x, targets = torch.randn(1, 30, 5, generator=torch_random), (torch.arange(30) % 2).float()
    f = Perceptron([5, 1], torch_random)
    theirs = NoisyClassifier(f, x, p="network", hidden=[8, 8], random=torch_random)
    theirs.centre = 0
    first, first_bias, second, second_bias, last, _ = theirs.multiplier.tensors
    ours, w = SmallNetwork(5, 8, random), theirs.weight[0, 0][:, None]
    for part, tensor in zip(ours.parts, (first[0].T, second[0].T, last[0].T @ w, w), strict=False):
        part[:] = tensor.detach().numpy()
    logits = theirs(x, None).flatten()
    torch.nn.functional.binary_cross_entropy_with_logits(logits, targets).backward()
    ours.differentiate(x[0].numpy(), targets.numpy())
    np.testing.assert_allclose(ours(x[0].numpy()), logits.detach(), atol=1e-5)
    expected = (
        first.grad[0].T,
        second.grad[0].T,
        first_bias.grad[0],
        second_bias.grad[0],
        theirs.bias.grad[0, 0],
    )
    for position, slope in zip((0, 1, 4, 5, 6), expected, strict=True):
        np.testing.assert_allclose(ours.slopes[position], slope, atol=1e-6)
    chained = last[0].detach().numpy() @ ours.slopes[2] + ours.slopes[3]
    np.testing.assert_allclose(chained[:, 0], theirs.weight.grad[0, 0], atol=1e-6)


@pytest.mark.parametrize("count", [2, 4, 16])
def test_offline_lira_raises_five_false_positives_in_a_hundred(count):
    target = simulate(1, np.zeros(8000, bool))
    outside = References.of([simulate(2 + n, target.member) for n in range(count)], target)
    bar = likelihood.threshold(likelihood.lira_offline, outside)
    assert 0.04 < (likelihood.lira_offline(target.log_odds, outside) >= bar).mean() < 0.06


def test_the_interval_of_an_auc_counts_people_not_rows():
    random, covered = np.random.default_rng(0), 0
    person = np.repeat(np.arange(200), random.integers(1, 10, 200))
    member = person % 2 == 0
    cohort = Cohort.of(member, 0 * person, Units.of_persons(person, member))
    for _ in range(300):
        score = (
            random.normal(size=200)[person] * 0.8 + random.normal(size=len(person)) * 0.6 + member
        )
        _, low, high = metrics.auc(Curve.of(score, member, cohort.weight), cohort)
        covered += low <= norm.cdf(2**-0.5) <= high
    assert 0.91 <= covered / 300 <= 0.99


def test_p_values_are_valid_within_unequal_classes_and_ties():
    random, found = np.random.default_rng(0), []
    for _ in range(1000):
        classes = random.integers(3, size=300)
        member = random.random(300) < np.array([0.1, 0.5, 0.9])[classes]
        score, cohort = (classes + random.normal(size=300)).round(), Cohort.of(member, classes)
        found.append(significance.p_value(Curve.of(score, member, cohort.weight), cohort))
    assert np.mean(np.array(found) < 0.05) < 0.05
    assert np.mean(np.array(found) < 0.5) > 0.15


@pytest.mark.parametrize("area", [0.55, 0.7, 0.9])
def test_the_gate_seldom_fails_a_curve_that_lies_on_its_limit(area):
    random, member = np.random.default_rng(0), np.arange(2000) < 1000
    shift = np.sqrt(2) * norm.ppf(area) * member
    found = [
        bounds.exceeded_auc(Curve.of(random.normal(size=2000) + shift, member)) for _ in range(200)
    ]
    assert np.mean(np.array(found) > area) <= 0.05
    assert np.median(found) > area - 0.05


@pytest.mark.parametrize("mechanism", ["Laplace", "randomised response"])
def test_the_bound_on_epsilon_is_below_the_truth_and_near_it(mechanism):
    random, member, found = np.random.default_rng(0), np.arange(4000) < 2000, []
    for _ in range(200):
        if mechanism == "Laplace":
            score = member + random.laplace(size=4000)
        else:
            score = (member ^ (random.random(4000) < 1 / (1 + np.e))).astype(float)
        found.append(bounds.epsilon_bound(Curve.of(score, member), delta=0, attacks=1))
    assert np.mean(np.array(found) > 1) <= 0.05
    assert np.median(found) > 0.8


def test_simple_defences():
    scores = np.array([[0.1, 0.6, 0.3]])
    assert defences.top_k(scores, 2).tolist() == [[0, 0.6, 0.3]]
    assert defences.label_only(scores).tolist() == [[0, 1, 0]]
    assert np.allclose(defences.with_temperature(scores, 2), scores**0.5 / (scores**0.5).sum())
    costs = defences.utility(scores, defences.label_only(scores), np.array([2]))
    assert costs == pytest.approx(
        {"model accuracy": 0, "Brier score": 2, "L1 distortion": 0.8, "share undefended": 0}
    )
