"""The attack that asks for labels, and the flips and shifts of images."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, spearmanr

from pipeline_lib.audit import neighbours
from pipeline_lib.audit.answers import Questions
from pipeline_lib.audit.halves import reference_rows
from pipeline_lib.audit.label_attacks import label_attacks
from pipeline_lib.audit.neighbours import View
from pipeline_lib.audit.outputs import ClassScores
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.probes import Probes, view_weights
from pipeline_lib.audit.references import References


class Linear:
    def __init__(self, weights):
        self.weights, self.asked = weights, 0

    def labels(self, records):
        self.asked += len(records)
        return (np.asarray(records, float).reshape(len(records), -1) @ self.weights > 0).astype(int)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("form", ["binary", "frame", "images"])
def test_robustness_follows_the_distance_to_a_linear_boundary(form, random):
    values = random.normal(size=(300, 100))
    records = {
        "binary": np.sign(values),
        "frame": pd.DataFrame(values),
        "images": values.reshape(-1, 1, 10, 10).astype(np.float32),
    }[form]
    model, labels = Linear(random.normal(size=100)), random.integers(2, size=300)
    distance = np.asarray(records).reshape(300, -1) @ model.weights * (2 * labels - 1)
    found = Questions(records, labels, 200, seed=0).robustness_of(model, is_reference=False)
    assert ((found > 0) == (distance > 0)).all()
    assert spearmanr(np.abs(found), np.abs(distance))[0] > 0.95


@pytest.mark.parametrize("queries", [32, 77, 1000])
def test_the_target_is_asked_exactly_as_often_as_is_reported(queries, random):
    model = Linear(np.ones(5))
    questions = Questions(random.normal(size=(30, 5)), np.ones(30, int), queries, seed=0)
    questions.robustness_of(model, is_reference=False)
    assert model.asked == 30 * queries


def test_the_strength_settles_where_the_wanted_share_of_labels_changes(random):
    records, model = random.normal(size=(200, 400)), Linear(np.ones(400) / 20)
    margin = np.abs(records @ model.weights)
    questions = Questions(records, model.labels(records), 1000, seed=0)
    kept = 1 - questions.robustness_of(model, is_reference=False) ** 2
    changed = norm.cdf(-kept * margin / np.sqrt(1 - kept**2))
    assert np.median(changed[margin > 0.5]) == pytest.approx(1.25 / np.sqrt(1000), rel=0.2)


def test_a_frames_neighbours_keep_its_types_and_draw_on_its_own_columns(random):
    frame = pd.DataFrame(
        {
            "number": np.arange(1000),
            "text": random.choice(["a", "b", None], 1000),
            "kind": pd.Categorical(random.choice(["x", "y"], 1000)),
            "gaps": np.where(random.random(1000) < 0.2, np.nan, 1.5),
        }
    )
    draw, rows = neighbours.in_a_frame(frame, random), np.arange(1000)
    pd.testing.assert_frame_equal(draw(rows, np.zeros(1000)), frame)
    changed = draw(rows, np.full(1000, 0.3))
    assert (changed.dtypes == frame.dtypes).all()
    assert (changed.number != frame.number).mean() == pytest.approx(0.3, abs=0.05)
    assert all(changed[name].isin(frame[name]).all() for name in frame)


def test_views_shift_and_flip():
    image = np.arange(1, 10).reshape(1, 1, 3, 3)
    moved = neighbours.moved(image, View(down=1, right=-1, is_flipped=True))
    assert moved[0, 0].tolist() == [[0, 0, 0], [2, 1, 0], [5, 4, 0]]
    assert neighbours.views(shift=0, flip=False) == [View()]
    assert neighbours.views(shift=2, flip=True)[0] == View()
    assert len(set(neighbours.views(shift=2, flip=True))) == 10


def paired(count, models):
    labels, person = np.zeros(count, int), np.arange(count)
    return np.array(
        [
            reference_rows(labels, person, member=person % 2 == 0, number=n, seed=0)
            for n in range(models)
        ]
    )


def test_views_are_weighted_by_what_they_tell(random):
    inside = paired(2000, 8)
    gaps, spreads = np.array([[2.0], [2.0], [0.0]]), np.array([[1.0], [2.0], [1.0]])
    log_odds = gaps * inside[:, None] + spreads * random.normal(size=(8, 3, 2000))
    assert view_weights(log_odds, inside, ~inside) == pytest.approx([0.8, 0.2, 0], abs=0.03)


def test_calibration_removes_each_records_ease_and_reads_no_membership(random):
    inside, ease = paired(2000, 10), 3 * random.normal(size=2000)
    robustness = ease + 3 * inside + random.normal(size=inside.shape)
    references = References(np.zeros((8, 2000)), inside[2:], ~inside[2:])

    def attacks(member):
        target = Predictions(ClassScores(np.zeros((2000, 2))), member, np.zeros(2000, int), "ab")
        return list(label_attacks(Probes(robustness[1:]), target, references, folds=[]))

    alone, calibrated = ((each.decision == inside[1]).mean() for each in attacks(inside[1]))
    assert alone == pytest.approx(norm.cdf(1.5 / np.sqrt(10)), abs=0.03)
    assert calibrated == pytest.approx(norm.cdf(1.5 / np.sqrt(1 + 1 / 8)), abs=0.03)
    for first, second in zip(attacks(inside[1]), attacks(inside[4]), strict=True):
        assert (first.decision == second.decision).all()


@pytest.mark.parametrize(("models", "accuracy"), [(2, 0.7), (8, 0.95)])
def test_the_labels_of_flips_and_shifts_count_as_labels(models, accuracy, random):
    inside = paired(2000, models + 2)[1:]
    probes = Probes(
        robustness=random.normal(size=inside.shape),
        label_queries=32,
        view_log_odds=np.zeros((len(inside), 10, 2000)),
        views_right=random.binomial(10, np.where(inside, 0.9, 0.3)) / 10,
    )
    references = References(np.zeros((models, 2000)), inside[1:], ~inside[1:])
    target = Predictions(ClassScores(np.zeros((2000, 2))), inside[0], np.zeros(2000, int), "ab")
    alone, calibrated = label_attacks(probes, target, references, folds=[])
    assert (alone.queries, calibrated.queries) == (32, 41)
    assert (alone.decision == inside[0]).mean() == pytest.approx(0.5, abs=0.04)
    assert (calibrated.decision == inside[0]).mean() > accuracy


@pytest.mark.parametrize("parts", [2, 3])
def test_references_share_out_whole_persons_and_see_every_class(parts, random):
    person, labels = np.arange(600) // 3, random.integers(3, size=600)
    labels[:3], labels[3:6] = 3, -1
    trained = np.array(
        [
            reference_rows(labels, person, member=person < 300, number=n, seed=1, parts=parts)
            for n in range(2 * parts)
        ]
    )
    assert (trained[:, 6:].sum(0) == 2).all()
    assert (trained[:, 6::3] == trained[:, 8::3]).all()
    assert trained[:, :3].all()
    assert not trained[:, 3:6].any()
