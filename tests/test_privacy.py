"""The privacy study."""

import shutil

import numpy as np
import pandas as pd
import pytest
from driver import ROOT, Project
from test_audit_model import mixed

from pipeline_lib.config import validate
from pipeline_lib.data.cells import parsed
from pipeline_lib.data.kinds import holds_a_table
from pipeline_lib.data.mixed_tables import MixedTable
from pipeline_lib.errors import PerturblabError
from pipeline_lib.launch.targets import Plan, Request
from pipeline_lib.models.store import load_model
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.privacy.report import Audited, findings
from pipeline_lib.studies.privacy.splits import make_splits

EXAMPLES = ROOT / "examples/privacy"
PIPELINE = """
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

def build():
    columns = make_column_transformer((OneHotEncoder(), ["Job"]), ("passthrough", list("ABCF")))
    return make_pipeline(columns, ExtraTreesClassifier(8))
"""
SMALL = {"references": 4, "queries": 32}


def tradeoff(project, name="tiny"):
    table = pd.read_csv(project.folder / f"results/{name}/tables/tradeoff.csv")
    return table.pivot(index="defence", columns="measure", values="value")


def run_example(project, name, settings):
    """With smaller settings on top."""
    (project.folder / "config.yaml").unlink()
    project.run("--configfile", EXAMPLES / name, "--config", f"privacy={settings}")


@pytest.fixture
def patients(fresh):
    X, y = mixed(1000)
    table = X.assign(Diagnosis=np.char.add(y, np.char.str_len(y).astype(str)), Patient=X.index // 2)
    table.to_csv(fresh.folder / "patients.csv", index=False)
    fresh.write({"model.py": PIPELINE})
    return SMALL | {
        "data": "patients.csv",
        "label_column": "diagnosis",
        "group_column": "patient",
        "model": {"builder": "model.py:build"},
    }


def test_a_pipeline_is_audited_and_references_are_added_without_retraining(fresh, patients):
    privacy = patients | {"defences": ["none", {"top_k": 1}]}
    fresh.configure(privacy=privacy)
    assert fresh.run("privacy")["fit_on_table"] == 5
    assert "these are text: Job" in fresh.output
    assert "The best choice is" in fresh.output
    assert tradeoff(fresh).AUC["none"] > 0.85
    audit = fresh.folder / "results/tiny/audits/1-none"
    assert "400 people" in (audit / "report.html").read_text()
    records = pd.read_csv(audit / "records.csv")
    persons = pd.read_csv(fresh.folder / "patients.csv").Patient[records.line - 2]
    assert (records.member.groupby(persons.to_numpy()).nunique() == 1).all()
    assert 'href="audits/2-top_k_k_1/report.html"' in (audit.parents[1] / "report.html").read_text()

    more = {"references": 6, "by": "job", "defences": ["none", "label_only"]}
    fresh.configure(privacy=privacy | more)
    assert fresh.run("privacy") == {
        "fit_on_table": 2,
        "read_subgroups": 1,
        "audit_answers": 2,
        "render_privacy": 1,
    }
    assert "nurse" in (audit / "subgroups.csv").read_text()
    assert not (audit.parent / "2-top_k_k_1/records.csv").exists()


def test_a_defence_that_needs_a_network_stops_before_any_reference(fresh, patients):
    fresh.configure(privacy=patients | {"defences": ["none", "early_stopping"]})
    output = fresh.fail("privacy", "--cores", "1")
    assert "that defence needs a torch module" in output
    assert "querying reference" not in output


def test_the_example_of_an_estimator(fresh, shared):
    shutil.copy(shared / "adult.csv.gz", fresh.folder)
    source = (EXAMPLES / "forest.py").read_text()
    fresh.write({"forest.py": source.replace("(min_", "(10, min_")})
    run_example(fresh, "forest.yaml", "{references: 4, queries: 32, members: 600}")
    table = tradeoff(fresh, "forest")
    assert table.AUC["none"] > table.AUC["leaf 20"] + 0.1


def test_the_example_of_defences(fresh, shared, latex):
    data = shared / "dataset_location.tgz"
    changes = "defences: [none, label_only, {weight_decay: 0.03}, {dp_sgd: {epochs: 3}}]"
    run_example(
        fresh,
        "location30.yaml",
        f"{{data: {data}, references: 4, queries: 32, members: 500, {changes}}}",
    )
    table = tradeoff(fresh, "defences")
    private = table.loc["dp_sgd (epsilon 8, epochs 3)"]
    assert private["epsilon at least"] < table["epsilon at least"]["none"]
    assert private["epsilon claimed"] == 8
    assert private.AUC < 0.75 < table.AUC["label_only"] < table.AUC["none"]
    assert table["AUC from labels"]["label_only"] == table["AUC from labels"]["none"]
    assert table["model accuracy"]["weight_decay (strength 0.03)"] < table["model accuracy"]["none"]
    assert "Overfull" not in latex(sorted(fresh.folder.glob("results/defences/tables/*.tex")))


def test_the_example_of_images(fresh, shared):
    data, model = shared / "cifar10-jpeg.tar.xz", "{options: {width: 8, blocks: [1, 1]}}"
    sizes = "members: 100, image_size: 16, references: 4, training: {epochs: 60, batch_size: 25}"
    run_example(fresh, "cifar10.yaml", f"{{data: {data}, model: {model}, {sizes}}}")
    attacks = pd.read_csv(fresh.folder / "results/images/audits/1-none/attacks.csv", index_col=0)
    assert attacks.queries[["confidence", "lira_online", "stacked"]].tolist() == [1, 10, 41]
    assert attacks.leaks["lira_online"]
    assert "| unresolved |" in (fresh.folder / "results/images/tables/tradeoff.md").read_text()


def test_private_images_are_stored_whole_and_memguard_keeps_their_labels(fresh):
    model = {"builder": "resnet18", "options": {"width": 8, "blocks": [1]}}
    training = {"epochs": 20, "batch_size": 16, "crop_padding": 0, "flip": False}
    privacy = SMALL | {"data": "digits", "members": 64, "model": model, "training": training}
    fresh.configure(privacy=privacy | {"defences": ["memguard", {"dp_sgd": {"epochs": 1}}]})
    planned = [path for path in fresh.planned() if "/target-" in path]
    fresh.run(*(path for path in planned if "guard_answers" in path or "query_images" in path))
    assert "GroupNorm" in str(load_model(*fresh.cache.glob("train_on_images/target-dp_sgd-*")))
    (guarded,) = fresh.artifacts("guard_answers")
    plain = next(path for path in fresh.artifacts("query_images") if "dp_sgd" not in path.name)
    before, after = (np.exp(load_arrays(path)["scores"]) for path in (plain, guarded))
    assert (before.argmax(2) == after.argmax(2)).all()
    assert 0.01 < np.abs(before - after).sum(2).mean() <= 1


def test_the_finding_names_the_defences_that_no_other_beats():
    def audited(name, accuracy, rate):
        attacks = pd.DataFrame({"tpr_at_1pct_fpr": [rate, 0.9]})  # The last is the control.
        return Audited(name, attacks, {"value": accuracy}, accuracy < 0.55, True, 0, None, None)

    given = [("a", 0.8, 0.3), ("b", 0.7, 0.4), ("c", 0.6, 0.1), ("d", 0.5, 0.01)]
    text = " ".join(findings([audited(*each) for each in given]))
    assert "The best choice is “a” or “c”:" in text
    assert "With “d”, the model is not clearly more accurate" in text


def test_a_section_adds_the_study():
    assert validate({}).default_studies == ["decomposition", "membership"]
    given = {"studies": "membership", "privacy": {"data": "digits"}}
    assert validate(given).default_studies == ["membership", "privacy"]


def test_defences_can_be_written_in_three_ways():
    ways = ["memguard", {"memguard": 0.5}, {"dp_sgd": {"epsilon": 2, "epochs": 5}}, "none"]
    names = [each.name for each in validate({"privacy": {"defences": ways}}).privacy.defences]
    assert names == [
        "memguard (budget 1)",
        "memguard (budget 0.5)",
        "dp_sgd (epsilon 2, epochs 5)",
        "none",
    ]


@pytest.mark.parametrize(
    ("privacy", "message"),
    [
        ({"data": ""}, "needs `privacy.data`"),
        ({"defences": ["dpsgd"]}, "one of none, label_only"),
        ({"defences": [{"memguard": 1, "top_k": 2}]}, "each entry is one of"),
        ({"defences": ["memguard", {"memguard": 1}]}, "twice"),
        (
            {"defences": [{"dp_sgd": {"epsilom": 1}}]},
            "Did you mean privacy.defences.dp_sgd.epsilon",
        ),
        ({"defences": [{"options": {"depth": 2}}]}, "has no option 'depth'"),
        ({"data": "cifar10", "model": "perceptron"}, "holds images"),
        ({"data": "location30", "model": "resnet18"}, "holds a table"),
        ({"data": "cifar10", "by": "sex"}, "privacy.by does not apply"),
        ({"references": 5}, "multiple of 2"),
    ],
)
def test_a_bad_section_is_refused_in_planning(privacy, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PerturblabError, match=message):
        Plan(validate({"privacy": {"data": "digits"} | privacy})).outputs(Request("privacy"))


def test_tables_are_told_from_images(tmp_path):
    project = Project(tmp_path)
    project.write({"one/t.csv": "", "one/.DS_Store": "", "many/a/1.png": "", "many/b/1.png": ""})
    np.savez(tmp_path / "rows.npz", x=np.ones((4, 3)))
    np.savez(tmp_path / "images.npz", x=np.ones((4, 3, 3)))
    for name, is_table in {"one": True, "many": False}.items():
        packed = [
            shutil.make_archive(tmp_path / name, k, tmp_path / name) for k in ("zip", "gztar")
        ]
        assert {holds_a_table(tmp_path / path) for path in (name, *packed)} == {is_table}
    assert holds_a_table(tmp_path / "rows.npz")
    assert not holds_a_table(tmp_path / "images.npz")


def test_a_mixed_table_in_its_three_forms():
    cells = {"Age": ["20", "NA", "40,0"], "Job": ["b", None, " a"], "ill": ["TRUE", "false", ""]}
    table = MixedTable.of(pd.DataFrame(cells | {"zip": ["01", "01", "02"]}), ["zip"])
    frame = table.frame(table.values).astype(object).fillna("gap")
    assert frame.to_numpy().tolist() == [
        [20, "b", 1, "01"],
        ["gap", "gap", 0, "01"],
        [40, "a", "gap", "02"],
    ]
    assert table.one_hot(table.values)[0].tolist() == [20, 1, 0, 1, 1, 0]
    assert table.scaled(table.values)[1].tolist() == [0, 0, 1, 0, 0, 0, 1, 0]
    assert table.scaled_width == 8
    with pytest.raises(PerturblabError, match=r"Row 2, column a: '\?' is no number"):
        MixedTable.of(pd.DataFrame({"a": ["1", "2", "?"]}), [])


def test_thousands_beside_decimal_commas():
    spaced = pd.DataFrame({"a": ["1,5", "2"], "b": ["80\xa0438", "950"]})
    assert MixedTable.of(spaced, []).values.tolist() == [[1.5, 80438], [2, 950]]
    with pytest.raises(PerturblabError, match="are the points in 'b' decimal marks"):
        MixedTable.of(spaced.assign(b=[80.438, 950]), [])


def test_only_whole_groups_of_three_are_thousands():
    assert parsed(pd.Series(["1 234 567,5", "-12 000"])).tolist() == [1234567.5, -12000]
    assert np.isnan(parsed(pd.Series(["1 2345", "1234 567", "0 123", "0.5 250", "1 23"]))).all()


def test_the_splits_are_disjoint_and_keep_persons_whole():
    person = np.random.default_rng(0).integers(300, size=1000)
    splits = make_splits(person, 300, seed=0)
    assert sorted(np.concatenate(splits)) == list(range(1000))
    assert sum(len(set(person[rows])) for rows in splits) == len(set(person))
    assert 300 <= len(splits.members) < 312
    with pytest.raises(PerturblabError, match=r"Lower `privacy\.members`"):
        make_splits(person, 495, seed=0)
