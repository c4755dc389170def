"""Saved predictions, in the forms that pandas, R, scikit-learn and spreadsheets give them."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit, softmax

from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.reading.files import read_references, read_target
from pipeline_lib.audit.reading.layout import Layout
from pipeline_lib.errors import PerturblabError

SCORES, NAMES, COUNT = ["p0", "p1", "p2"], np.array(["cat", "great dane", "owl"]), 300


def frame(seed=0, classes=3, member=None):
    member = np.arange(COUNT) // 6 % 2 if member is None else member
    labels, logits = (
        np.arange(COUNT) % classes,
        np.random.default_rng(seed).normal(size=(COUNT, classes)),
    )
    logits[np.arange(COUNT), labels] += 1.5 + member
    table = pd.DataFrame(softmax(logits, 1)).add_prefix("p")
    return table.assign(member=member, label=labels, id=[f"r{n}" for n in range(COUNT)])


THREE, TWO = frame(), frame(classes=2)
ONE = TWO.drop(columns=["p0", "p1"])


def named(pattern, table=THREE, label="label"):
    columns = {f"p{n}": pattern.format(name) for n, name in enumerate(NAMES)} | {"label": label}
    return table.assign(label=NAMES[table.label]).rename(columns=columns)


def scaled(function):
    return THREE.assign(**{p: function(THREE[p]) for p in SCORES})


@pytest.fixture
def read(tmp_path):
    def from_table(table, **layout):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "a.csv").write_bytes(text.encode())
        return read_target(tmp_path / "a.csv", Layout(**layout))

    return from_table


def assert_same(found, table):
    scores = table.filter(regex=r"^p\d")
    np.testing.assert_allclose(np.exp(found.outputs.log_probabilities), scores, atol=1e-9)
    assert np.array_equal(found.member, table.member)
    assert np.array_equal(found.labels, table.label)


OF_THREE = {
    "semicolons and decimal commas": THREE.to_csv(sep=";", decimal=",", index=False),
    "tabs, capitals and an index": THREE.rename(columns=str.upper).to_csv(sep="\t"),
    "Windows": "\ufeff" + THREE.to_csv(index=False, lineterminator="\r\n"),
    "titles and blank rows": "Test set, run 3\n\n" + THREE.to_csv().replace("\n", "\n,,,,,\n\n"),
    "spaces": THREE.to_csv(index=False).replace(",", " , "),
    "joined files": THREE[:100].to_csv(index=False) + THREE[100:].to_csv(index=False),
    "R's write.table": THREE.to_csv(sep=" ", quoting=2).removeprefix('"" '),
    "yes and no": THREE.assign(member=THREE.member.map({0: "No", 1: "YES"})),
    "member as a value": THREE.assign(member=THREE.member.map({0: "non-member", 1: "member"})),
    "a split": THREE.assign(member=THREE.member.map({0: "val", 1: "train"})).rename(
        columns={"member": "split"}
    ),
    "floats": THREE.astype({"member": float, "label": float}),
    "logits": scaled(lambda p: np.log(p) + 3),
    "log-probabilities": scaled(np.log),
    "a loss for each class": scaled(lambda p: -np.log(p)),
    "percent": scaled(lambda p: 100 * p),
    "votes": scaled(lambda p: 500 * p),
    "telltale columns": THREE.assign(page=THREE.member, p=0.5, p_value=0.1).iloc[:, ::-1],
    "features beside": THREE.assign(x0=THREE.p1 * 7, x1=-1.0, loss=0.5, pred=0),
    "columns from 1": THREE.rename(columns={"p0": "V1", "p1": "V2", "p2": "V3"}),
    "a list in each cell": THREE.drop(columns=SCORES).assign(
        probability=THREE[SCORES].to_numpy().tolist()
    ),
    "savetxt": "# " + THREE.drop(columns="id").to_csv(sep=" ", index=False, float_format="%.18e"),
    "labels from 1": THREE.assign(label=THREE.label + 1),
    "labels with gaps": THREE.assign(label=np.array([5, 10, 200])[THREE.label]),
    "pandas' default names": THREE.rename(columns={"p0": 0, "p1": 1, "p2": 2}),
    "text labels": THREE.assign(label=NAMES[THREE.label]),
    "one-hot labels": pd.get_dummies(THREE, columns=["label"]),
    "a prefix": named("prob_{}"),
    "a suffix": named("{}_probability", label="y_true"),
    "Orange": named("P({})", label="class"),
    "caret": named("{}", label="obs")
    .rename(columns={"great dane": "great.dane"})
    .assign(pred="cat"),
    "tidymodels": named(".pred_{}", label="truth").assign(**{".pred_class": "owl"}),
}
OF_TWO = {
    "one probability": ONE.assign(prob=TWO.p1),
    "one percentage": ONE.assign(probability=100 * TWO.p1),
    "one logit": ONE.assign(logit=logit(TWO.p1)),
    "a score": ONE.assign(y_score=TWO.p1, y_pred=TWO.p1.round()),
    "Keras": ONE.assign(prediction=TWO.p1),
    "Keras' column": ONE.assign(prediction=TWO[["p1"]].to_numpy().tolist()),
    "PyCaret": ONE.assign(
        prediction_label=TWO.p1.round(), prediction_score=TWO[["p0", "p1"]].max(axis=1)
    ),
    "R's glm": ONE.assign(fitted=TWO.p1, label=np.array(["no", "yes"])[TWO.label]),
    "named": ONE.assign(prob_ill=TWO.p1, label=np.array(["well", "ill"])[TWO.label]),
    "true and false": TWO.astype({"label": bool}),
    "plus and minus": TWO.assign(label=np.array(["-1", "+1"])[TWO.label]),
}


@pytest.mark.parametrize("form", [*OF_THREE, *OF_TWO])
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    assert_same(read((OF_THREE | OF_TWO)[form]).predictions, THREE if form in OF_THREE else TWO)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.parquet", lambda path: THREE.set_index("id").to_parquet(path)),
        (
            "b.parquet",
            lambda path: (
                THREE.drop(columns=SCORES)
                .assign(probability=list(THREE[SCORES].to_numpy()))
                .to_parquet(path)
            ),
        ),
        (
            "a.xlsx",
            lambda path: THREE.astype({"member": bool}).to_excel(path, startrow=2, startcol=1),
        ),
        (
            "spark.parquet",
            lambda path: (
                THREE.drop(columns=SCORES)
                .assign(
                    probability=[{"type": 1, "values": row} for row in THREE[SCORES].to_numpy()]
                )
                .to_parquet(path)
            ),
        ),
        ("a.csv.gz", THREE.to_csv),
        (
            "a.npz",
            lambda path: np.savez(
                path, probs=THREE[SCORES], member=THREE[["member"]], y=NAMES[THREE.label]
            ),
        ),
        (
            "b.npz",
            lambda path: np.savez(
                path,
                logits=np.log(THREE[SCORES]),
                members=THREE.member,
                labels=np.eye(3)[THREE.label],
            ),
        ),
    ],
)
def test_other_containers(tmp_path, name, save):
    save(tmp_path / name)
    assert_same(read_target(tmp_path / name, Layout()).predictions, THREE)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:500])
    with pytest.raises(PerturblabError, match=name):
        read_target(tmp_path / name, Layout())


def test_two_files(tmp_path):
    table = THREE.sort_values("member", ascending=False, kind="stable")
    train, test = (
        part.drop(columns=["member", "id"]) for _, part in table.groupby("member", sort=False)
    )
    train.rename(columns={"label": "y_train"}).rename_axis("id").reset_index(drop=True).to_csv(
        tmp_path / "a.csv", index_label="id"
    )
    test.rename(columns={"label": "y_test"}).iloc[:, ::-1].reset_index(drop=True).to_csv(
        tmp_path / "b.csv", index_label="id"
    )
    found = read_target(tmp_path / "a.csv", Layout(), tmp_path / "b.csv")
    assert_same(found.predictions, table)
    assert found.groups is None
    assert found.keys.iloc[150].tolist()[:2] == ["b.csv", 2]
    THREE.to_csv(tmp_path / "a.csv")
    with pytest.raises(PerturblabError, match="a column says otherwise"):
        read_target(tmp_path / "a.csv", Layout(), tmp_path / "b.csv")


OWN = np.where(TWO.label, TWO.p1, TWO.p0)


@pytest.mark.parametrize(
    ("table", "losses"),
    [
        (ONE.assign(loss=-np.log(OWN), pred=TWO.p1.round()), -np.log(OWN)),
        (ONE.assign(log_likelihood=np.log(OWN)).drop(columns="label"), -np.log(OWN)),
        (ONE.assign(confidence=OWN), -np.log(OWN)),
        (ONE.assign(nll=OWN - 1), OWN - 1),
        (ONE.assign(label=50 * TWO.p0, y_pred=50 * TWO.p0 - OWN), OWN),
    ],
)
def test_losses_and_regression(read, table, losses):
    found = read(table).predictions
    np.testing.assert_allclose(found.outputs.losses, losses)
    assert np.array_equal(found.log_odds.argsort(), (-losses).argsort())


def test_predicted_labels_alone(read):
    predicted = THREE[SCORES].to_numpy().argmax(1)
    found = read(named("{}").drop(columns=NAMES).assign(predicted=NAMES[predicted])).predictions
    assert np.array_equal(found.correct, predicted == THREE.label)


UNSORTED = ["low", "medium", "high"]
AMBIGUOUS = [
    (ONE.assign(loss=THREE.p2, y_pred=TWO.p1), {"scores": "y_pred"}),
    (
        THREE.assign(true_label=THREE.label, label=THREE[SCORES].to_numpy().argmax(1)),
        {"label": "true_label"},
    ),
    (
        THREE.assign(split=np.where(THREE.member, "train", "test"), member=THREE.label % 2),
        {"member": "split"},
    ),
    (THREE.rename(columns={"member": "split"}), {"member": "split"}),
    (ONE.assign(xgb=TWO.p1, y_pred=TWO.p1.round()), {"scores": "xgb"}),
    (ONE.assign(prob1=TWO.p1, prob2=TWO.p1**0.9), {"scores": "prob1"}),
    (THREE.assign(label=np.array(UNSORTED)[THREE.label]), {"classes": UNSORTED}),
    (
        ONE.assign(prob=TWO.p1, label=np.array(["well", "ill"])[TWO.label]),
        {"classes": ["well", "ill"]},
    ),
    (ONE.assign(prob=TWO.p1, label=1 - TWO.label), {"classes": ["1", "0"]}),
    (ONE.assign(score=logit(TWO.p1)), {"kind": "logits"}),
    (THREE.rename(columns={"label": "diagnosis"}), {"label": "Diagnosis"}),
    (THREE.rename(columns={"label": "y"}).assign(target=1), {"label": "y"}),
    (THREE.rename(columns={"member": "used"}), {"member": "used"}),
    (TWO.rename(columns={"p0": "rf_0", "p1": "rf_1"}).assign(gb_0=0.5, gb_1=0.5), {"scores": "rf"}),
    (TWO.rename(columns={"p0": "a", "p1": "b"}).assign(c=3), {"scores": "a,b"}),
]


@pytest.mark.parametrize(("table", "option"), AMBIGUOUS)
def test_an_ambiguous_file_gets_a_message_that_names_the_option_that_settles_it(
    read, table, option
):
    with pytest.raises(PerturblabError, match=f"--{next(iter(option))}"):
        read(table)
    assert_same(read(table, **option).predictions, THREE if "p2" in table else TWO)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            THREE.assign(p1=THREE.p1.mask(THREE.index == 4)),
            "Line 6, column p1: the number is missing",
        ),
        (THREE.assign(p1=np.inf), "infinite score"),
        (THREE.assign(member=2), "member is '2'"),
        (
            THREE.assign(label=THREE.label.astype(object).mask(THREE.index == 1, "NA")),
            "Line 3 has no label",
        ),
        (THREE.assign(p0=0.9, p1=0.9), "probabilities or logits"),
        (THREE.assign(p0=THREE.p0.mask(THREE.index == 4, 7)), "row 4 is outside"),
        (
            THREE.assign(**{p: THREE[p].mask(THREE.member == 1, np.log) for p in SCORES}),
            "is outside",
        ),
        (THREE.assign(label=THREE.label + 1 - THREE.member), "not among the scores' classes"),
        (THREE.drop(columns="p1"), "one by one"),
        (THREE.drop(columns="p2"), "has no score"),
        (THREE.drop(columns=SCORES), "no score columns"),
        (THREE.drop(columns="member"), "--member.*--others"),
        (THREE.assign(P0=0), "Two columns"),
        (THREE.iloc[:0], "no records"),
        (THREE.to_csv().encode("utf-16").decode("latin-1"), "not UTF-8"),
        (ONE.assign(label=np.exp(9 * TWO.p1), y_pred=9 * TWO.p1), "another scale"),
        (
            ONE.drop(columns="label").assign(loss=OWN, ill=TWO.label * (TWO.member | (OWN < 0.4))),
            "--label",
        ),
        (ONE.assign(prob=OWN), "--kind confidence"),
        (ONE.assign(score=OWN), "--kind"),
        (ONE.assign(label=np.arange(COUNT) % 50, pred=np.arange(COUNT) % 40), "--kind"),
    ],
)
def test_a_faulty_file_gets_a_message(read, table, message):
    with pytest.raises(PerturblabError, match=message):
        read(table)


def test_persons_are_found_unless_the_user_says_otherwise(read):
    table = THREE.assign(patient_id=np.arange(COUNT) // 3, ward=np.arange(COUNT) % 50)
    assert read(THREE).groups is None
    assert read(table).groups.name == "patient_id"
    assert read(table.rename(columns={"patient_id": "mrn"})).groups.name == "mrn"
    assert read(table, group="Ward").groups.name == "ward"
    assert read(table, group="none").groups is None
    assert read(THREE.assign(group=THREE.member)).groups is None


def test_references_are_matched_by_id_or_refused(read, tmp_path):
    target, path = read(named("prob_{}")), tmp_path / "reference.csv"
    other = frame(1, member=np.arange(COUNT) < 150)
    expected = Predictions.of(other[SCORES], other.member, other.label).log_odds
    named("prob_{}", other).iloc[10:, ::-1].sample(frac=1, random_state=0).to_csv(path)
    found = read_references([path], target, Layout())
    assert np.array_equal(found.inside[0, 10:], other.member[10:])
    assert not (found.inside | found.outside)[0, :10].any()
    np.testing.assert_allclose(found.log_odds[0, 10:], expected[10:])

    other.sample(frac=1, random_state=0).drop(columns="id").to_csv(path)
    with pytest.raises(PerturblabError, match="in their order"):
        read_references([path], target, Layout())
    np.savez(tmp_path / "many.npz", scores=[other[SCORES]] * 3, member=[other.member] * 3)
    found = read_references([tmp_path / "many.npz"], target, Layout())
    np.testing.assert_allclose(found.log_odds, [expected] * 3)


@pytest.mark.parametrize(
    "labels",
    [
        NAMES[THREE.label],
        list(THREE.label),
        THREE[["label"]],
        np.eye(3)[THREE.label],
        pd.get_dummies(NAMES[THREE.label]),
        pd.Series(NAMES[THREE.label], dtype="category", index=THREE.id),
        torch.tensor(THREE.label),
    ],
)
def test_the_api_takes_what_notebooks_hold(labels):
    tensor = torch.tensor(THREE[SCORES].to_numpy(), requires_grad=True)
    for scores in (THREE[SCORES], tensor, THREE[SCORES].to_numpy().tolist()):
        assert_same(Predictions.of(scores, torch.tensor(THREE.member), labels), THREE)
    assert Predictions.of(tensor.bfloat16(), THREE.member, labels).correct.mean() > 0.8
