"""`api.audit_model`."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from xgboost import XGBClassifier

from pipeline_lib import api
from pipeline_lib.audit.catalogue import ATTACKS, ROBUSTNESS, UNCALIBRATED

QUICK = {"references": 4, "jobs": 1, "progress": False}


def noisy(count=400, seed=0):
    """A third of the labels are random, so a model that fits them all leaks."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 6))
    return X, np.where(
        random.random(count) < 0.33, random.integers(3, size=count), X[:, :3].argmax(1)
    )


def mixed(count=400, seed=0):
    X, y = noisy(count, seed)
    frame = pd.DataFrame(X, columns=list("ABCDEF"), index=np.arange(count)[::-1])
    frame["Job"] = np.select([X[:, 0] > 0.5, X[:, 0] > -1], ["nurse", "cook"], None)
    return frame.assign(F=frame.F.where(frame.F < 1)), np.array(["ill", "Well", "well"])[y]


def forest():
    return ExtraTreesClassifier(8, random_state=0)


def pipeline():
    encoder = OrdinalEncoder(encoded_missing_value=-1)
    columns = make_column_transformer((encoder, ["Job"]), remainder="passthrough")
    return make_pipeline(columns, forest())


def audit(model, members, others, **options):
    return api.audit_model(model.fit(*members), members, others, **QUICK | options)


def auc(result, attack):
    return result.attacks.set_index("attack").auc[attack]


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = forest().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def test_a_pipeline_on_text_and_gaps_meets_every_attack_and_writes_the_report(tmp_path):
    members, (X, y) = mixed(), mixed(seed=1)
    result = audit(pipeline(), members, (X[X.columns[::-1]], y), by="Job", report=tmp_path)
    assert set(result.attacks.attack) == {*ATTACKS, "shuffled_control"}
    assert auc(result, "lira_online") > 0.9
    assert auc(result, ROBUSTNESS) > auc(result, "correctness") > 0.6
    queries = result.attacks.set_index("attack").queries
    assert queries[["lira_online", ROBUSTNESS, "stacked"]].tolist() == [1, 32, 32]
    assert set(result.subgroups.value) == {"ill", "Well", "well", "nurse", "cook", "(empty)"}
    assert json.loads((tmp_path / "audit.json").read_text())["leaks"]
    assert pd.read_csv(tmp_path / "records.csv").row.tolist() == [*range(400)] * 2
    assert not result.doubts


def test_workers_give_the_result_of_one_process():
    alone, shared = (audit(forest(), noisy(), noisy(seed=1), jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.attacks, shared.attacks)


@pytest.mark.parametrize("model", [forest(), LabelsOnly()], ids=["scores", "labels"])
def test_a_model_fitted_on_other_rows_gives_no_leak(model):
    model.fit(*noisy(seed=2))
    result = api.audit_model(model, noisy(800), noisy(300, seed=1), queries=32, **QUICK)
    assert not result.leaks
    assert result.attacks.auc.between(0.42, 0.58).all()


def test_a_model_with_no_scores_is_audited_by_its_labels():
    result = audit(LabelsOnly(), noisy(), noisy(seed=1), queries=100)
    assert "its labels were audited" in result.verdict
    assert auc(result, ROBUSTNESS) > auc(result, "correctness") + 0.03


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=20, enable_categorical=True),
        LGBMClassifier(n_estimators=30, min_child_samples=2, verbose=-1),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_boosting_libraries_with_categories_and_a_class_of_one_record(model):
    sides = [(mixed(seed=n)[0].astype({"Job": "category"}), noisy(seed=n)[1] + 1) for n in (0, 1)]
    sides[0][1][0] = 0
    sides[1][0]["Job"] = sides[1][0].Job.cat.reorder_categories(["nurse", "cook"])
    result = audit(model, *sides)
    assert auc(result, "lira_online") > 0.7
    assert not any("failed" in note for note in result.notes)


def test_margins_regressions_texts_and_sparse_matrices():
    members, others = noisy(), noisy(seed=1)
    assert auc(audit(SVC(gamma=3, C=10), members, others), "lira_online") > 0.8
    noise = np.random.default_rng(0).normal(size=400)
    measured = [(X, X[:, 0] + noise) for X, _ in (members, others)]
    assert auc(audit(ExtraTreesRegressor(8), *measured), "lira_online") > 0.9

    texts = [
        ([" ".join(f"w{v:.0f}" for v in 50 * row) for row in X], y) for X, y in (members, others)
    ]
    matrices = [(sparse.csr_matrix(X), y) for X, y in (members, others)]
    for model, sides in ((make_pipeline(CountVectorizer(), forest()), texts), (forest(), matrices)):
        result = audit(model, *sides)
        assert auc(result, "lira_online") > 0.8
        assert ROBUSTNESS in result.skipped


def train(X, y):
    model = nn.Sequential(nn.Flatten(), nn.Linear(X[0].numel(), 64), nn.ReLU(), nn.Linear(64, 3))
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(X), y).backward()
        optimiser.step()
    return model


def test_a_network_on_images_is_asked_about_their_views_and_left_as_it_was():
    torch.manual_seed(0)
    members, others = ((torch.rand(150, 1, 6, 6), torch.randint(3, (150,))) for _ in range(2))
    model, state = train(*members), torch.get_rng_state()
    with torch.no_grad():
        result = api.audit_model(model, members, others, train, **QUICK)
    assert result.attacks.set_index("attack").queries[["rmia", "stacked"]].tolist() == [10, 41]
    # Training showed it no view but the first, and the nine others do not drown that one.
    assert auc(result, "lira_online") > auc(result, "confidence") - 0.05 > 0.7
    assert model.training
    assert torch.equal(state, torch.get_rng_state())

    with pytest.raises(api.PerturblabError, match="Pass `train`"):
        api.audit_model(model, members, others, **QUICK)
    alone = api.audit_model(model, members, others, **QUICK | {"references": 0})
    assert auc(alone, UNCALIBRATED) > 0.7
    stale = api.audit_model(model, members, others, lambda X, y: model, **QUICK)
    assert "trained afresh" in stale.verdict.splitlines()[1]


@pytest.mark.parametrize("form", ["column", "one-hot"])
def test_train_gets_labels_in_the_shape_that_they_were_given(form):
    def shaped(X, y):
        y = torch.tensor(y > 0).long()
        return torch.tensor(X).float(), (
            y[:, None] if form == "column" else torch.eye(2)[y]
        ).float()

    def fit(X, y):
        model = nn.Linear(6, y.shape[1])
        model.weight.data = torch.linalg.lstsq(X, 20 * y - 10).solution.T
        return model

    members, others = shaped(*noisy()), shaped(*noisy(seed=1))
    result = api.audit_model(fit(*members), members, others, fit, queries=32, **QUICK)
    assert min(result.quality[1:]) > 0.6


def test_a_train_that_refits_the_model_leaves_it_as_it_was():
    members = noisy()
    before = (model := forest().fit(*members)).predict_proba(members[0])
    result = api.audit_model(model, members, noisy(seed=1), model.fit, **QUICK)
    assert auc(result, "lira_online") > 0.9
    assert np.array_equal(model.predict_proba(members[0]), before)


def test_columns_may_be_in_any_order_and_name_persons_and_subgroups():
    members, others = mixed(), mixed(seed=1)
    model, by = pipeline().fit(*members), (members[0].Job, others[0].Job)
    members, others = (
        (X.assign(person=start + np.arange(400) // 2).iloc[:, ::-1], y)
        for (X, y), start in ((members, 0), (others, 200))
    )
    result = api.audit_model(model, members, others, groups="person", by=by, **QUICK)
    assert result.sizes == (200, 200)
    assert "nurse" in set(result.subgroups.value)


def test_a_rare_class_is_enough_for_cross_validation_in_each_reference():
    members = noisy()
    members[1][:3] = 3
    model = CalibratedClassifierCV(DecisionTreeClassifier(random_state=0), cv=3)
    assert "failed" not in audit(model, members, noisy(seed=1)).verdict


def test_a_later_reference_may_fail_but_not_the_first():
    members, calls = noisy(), []

    def fails_on(call):
        def fit(X, y):
            calls.append(len(X))
            if len(calls) == call:
                raise FloatingPointError("diverged")
            return forest().fit(X, y)

        return fit

    result = audit(forest(), members, noisy(seed=1), train=fails_on(3))
    assert "Reference model 2 failed. FloatingPointError: diverged" in result.verdict
    assert auc(result, "lira_online") > 0.9
    calls.clear()
    with pytest.raises(api.PerturblabError, match="Reference model 0 failed"):
        audit(forest(), members, noisy(seed=1), train=fails_on(1))
    assert len(calls) == 1


def test_references_are_as_small_as_a_small_target():
    sizes = []

    def fit(X, y):
        sizes.append(len(X))
        return forest().fit(X, y)

    audit(forest(), noisy(100), noisy(300, seed=1), train=fit, references=8)
    assert sizes == [100] * 8


def test_records_that_coincide_by_chance_are_kept_and_are_no_leak():
    sides = [noisy(1200), noisy(400, seed=1), noisy(seed=2)]
    members, others, trained = ((X[:, :3].round(), y) for X, y in sides)
    model = DecisionTreeClassifier(min_samples_leaf=5).fit(*trained)
    result = api.audit_model(model, members, others, **QUICK)
    assert "so they were kept" in result.verdict
    assert not result.leaks


def changed(side, X=None, y=None):
    return side[0] if X is None else X(side[0]), side[1] if y is None else y(side[1])


MEMBERS, OTHERS = mixed(), mixed(seed=1)
OVERLAPPING = pd.concat([OTHERS[0], MEMBERS[0][:20]]), np.r_[OTHERS[1], MEMBERS[1][:20]]
BAD_INPUT = {
    "is not fitted": {"model": pipeline()},
    "must predict one class": {"model": KMeans(2).fit(noisy()[0])},
    "not function": {"model": train},
    "Only the members have the column 'B'": {
        "others": changed(OTHERS, lambda X: X.drop(columns="B"))
    },
    "The column 'A' is float64": {"others": changed(OTHERS, lambda X: X.astype({"A": str}))},
    "Give both in the form": {"others": changed(OTHERS, np.asarray)},
    "one label for each record": {"others": changed(OTHERS, y=lambda y: y[1:])},
    "has no label": {"others": changed(OTHERS, y=lambda y: np.where(y == "ill", None, y))},
    "'ILL' is not among|'WELL' is not among": {"others": changed(OTHERS, y=np.char.upper)},
    "20 non-members are also among the members, such as row 400": {"others": OVERLAPPING},
    "400 non-members are also": {"others": MEMBERS},
    "have 5 non-members": {"others": (OTHERS[0][:5], OTHERS[1][:5])},
    "as a pair": {"others": OTHERS[0]},
    "fails on the records.*unknown categ": {
        "others": changed(OTHERS, lambda X: X.assign(Job="spy"))
    },
    "'age', which is not a column": {"by": "age"},
    "counted as distinct people": {"groups": np.arange(800) // 100},
    "must be even": {"references": 3},
    "at least 32": {"queries": 5},
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_refused_before_any_reference(message):
    def never(X, y):
        pytest.fail("a reference was trained")

    given = {"model": pipeline().fit(*MEMBERS), "members": MEMBERS, "others": OTHERS}
    with pytest.raises(api.PerturblabError, match=message):
        api.audit_model(**given | QUICK | BAD_INPUT[message], train=never)


def test_an_estimator_with_a_frozen_part_is_not_copied():
    model = CalibratedClassifierCV(FrozenEstimator(forest().fit(*noisy())))
    with pytest.raises(api.PerturblabError, match="frozen part"):
        audit(model, noisy(), noisy(seed=1))
