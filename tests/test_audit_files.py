import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from pipeline_lib import cli
from pipeline_lib.audit.output_folder import write_folder
from pipeline_lib.audit.prediction_files import Layout, read_predictions, read_references
from pipeline_lib.data.records import read_records
from pipeline_lib.errors import PerturblabError

SCORES = ["p0", "p1", "p2"]


def frame(seed=0, leak=3, member=None):
    member = np.arange(120) % 2 if member is None else member
    labels, logits = np.arange(120) % 3, np.random.default_rng(seed).normal(size=(120, 3))
    logits[np.arange(120), labels] += leak * member
    table = pd.DataFrame(softmax(logits, 1), columns=SCORES)
    return table.assign(member=member, label=labels, id=[f"=r{n}" for n in range(120)])


@pytest.fixture
def read(tmp_path):
    def from_text(text, **layout):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return read_predictions(tmp_path / "a.csv", Layout(**layout)).predictions

    return from_text


@pytest.fixture
def command(monkeypatch, tmp_path, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["perturblab", "audit", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return run


VARIANTS = {
    "semicolons and decimal commas": lambda t: t.to_csv(sep=";", decimal=",", index=False),
    "tabs, capitals and an index": lambda t: t.rename(columns=str.upper).to_csv(sep="\t"),
    "Windows": lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
    "titles and blank rows": lambda t: (
        "Run 3\n\n" + t.to_csv(index=False).replace("\n", "\n,,,,,\n\n")
    ),
    "spaces": lambda t: t.to_csv(index=False).replace(",", " , "),
    "words": lambda t: t.assign(member=t.member.map({0: "No", 1: "YES"})).to_csv(index=False),
    "floats": lambda t: t.astype({"member": float, "label": float}).to_csv(index=False),
    "logits": lambda t: t.assign(**{p: np.log(t[p]) + 3 for p in SCORES}).to_csv(index=False),
    "percent": lambda t: t.assign(**{p: t[p] * 100 for p in SCORES}).to_csv(index=False),
    "telltale columns": lambda t: t.assign(page=t.member, p=t.member).iloc[:, ::-1].to_csv(),
    "numbered from 1": lambda t: (
        t.assign(label=t.label + 1)
        .rename(columns={"p0": "p1", "p1": "p2", "p2": "p3"})
        .to_csv(index=False)
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, variant):
    got, clean = read(VARIANTS[variant](frame())), frame()
    assert np.array_equal(got.probabilities, clean[SCORES].to_numpy(np.float32))
    assert np.array_equal(got.member, clean.member)
    assert np.array_equal(got.labels, clean.label)


def test_named_classes_and_other_numberings(read):
    names, clean = dict(zip(SCORES, ["cat", "dog", "elk"], strict=True)), frame()
    named = clean.rename(columns=names).assign(label=np.array(["Cat", "dog", "elk"])[clean.label])
    assert np.array_equal(read(named.to_csv(), scores="cat,dog,elk").labels, clean.label)
    assert np.array_equal(
        read(clean.assign(label=clean.label + 1).to_csv(), first_label=1).labels, clean.label
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(label=t.label + 1), "run from 1 to 3.*--first-label"),
        (
            lambda t: t.assign(p1=t.p1.mask(t.index == 4)),
            "Line 6, column p1: the number is missing",
        ),
        (lambda t: t.assign(p1=np.inf), "not a finite number"),
        (lambda t: t.assign(member=2), "member is '2'"),
        (lambda t: t.assign(p0=0.9, p1=0.9), "probabilities or logits"),
        (lambda t: t.assign(p0=t.p0.mask(t.index == 4, 7)), "row 4 is outside"),
        (lambda t: t.drop(columns="p1"), "one by one"),
        (lambda t: t.drop(columns=SCORES), "no score columns"),
        (lambda t: t.drop(columns="member"), "No header has a column 'member'"),
        (lambda t: t.assign(P0=0), "Two columns"),
        (lambda t: t.iloc[:0], "no records"),
    ],
)
def test_a_faulty_or_ambiguous_file_gets_a_message(read, spoil, message):
    with pytest.raises(PerturblabError, match=message):
        read(spoil(frame()).to_csv(index=False))


def test_references_are_matched_by_id_or_refused(tmp_path):
    path, layout = tmp_path / "reference.csv", Layout()
    frame().to_csv(tmp_path / "target.csv")
    target, other = (
        read_predictions(tmp_path / "target.csv", layout),
        frame(1, member=np.arange(120) < 60),
    )
    other.sample(frac=1, random_state=0).to_csv(path)
    assert np.array_equal(read_references([path], target, layout).member[0], other.member)
    other.sample(frac=1, random_state=0).drop(columns="id").to_csv(path)
    with pytest.raises(PerturblabError, match="in their order"):
        read_references([path], target, layout)
    np.savez(tmp_path / "many.npz", scores=[other[SCORES]] * 3, member=[other.member] * 3)
    assert read_references([tmp_path / "many.npz"], target, layout).member.shape == (3, 120)


def test_the_command(command, tmp_path):
    table, shuffled = frame(), frame().sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "a.csv", index=False)
    np.savez(
        tmp_path / "b.npz", scores=shuffled[SCORES], member=shuffled.member, label=shuffled.label
    )
    code, verdict = command("a.csv", "--out", "a")
    assert code == 0
    assert verdict.startswith("Membership leaks.")
    assert "Not run: lira_online needs" in verdict
    assert command("b.npz", "--out", "b", "--fail-above", "0.6")[0] == 3
    assert (tmp_path / "a/attacks.csv").read_text() == (tmp_path / "b/attacks.csv").read_text()
    first, second = (pd.read_csv(tmp_path / name / "records.csv") for name in "ab")
    assert np.array_equal(first.risk[shuffled.index], second.risk)
    assert first.loc[0, ["line", "id"]].tolist() == [2, "'=r0"]
    assert json.loads((tmp_path / "a/audit.json").read_text())["leaks"]
    assert "data:image/png" in (tmp_path / "a/report.html").read_text()

    frame(leak=0).to_csv(tmp_path / "records.csv")
    code, verdict = command("records.csv", "--out", "c", "--fail-above", "0.5")
    assert (code, verdict[:13]) == (0, "No leak found")
    assert "overwrite an input" in command("records.csv", "--out", ".")[0]
    table.assign(member=1).to_csv(tmp_path / "a.csv")
    assert "no non-members" in command("a.csv", "--out", "d")[0]


@pytest.mark.parametrize("name", ["records.csv", "report.html", "attacks.csv", "audit.json"])
def test_a_users_own_file_is_never_overwritten(command, tmp_path, name):
    frame().to_csv(tmp_path / "a.csv")
    (tmp_path / name).write_text('{"mine": 1}')
    assert f"{name} is not as an audit wrote it" in command("a.csv", "--out", ".")[0]
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_an_earlier_audit_is_replaced_unless_it_may_have_been_edited(tmp_path):
    for text in (b"first", b"second"):
        assert not write_folder(tmp_path, {"records.csv": text}, {"leaks": True})
        assert (tmp_path / "records.csv").read_bytes() == text
    (tmp_path / "records.csv").write_text("with my notes")
    with pytest.raises(PerturblabError, match="not as an audit wrote it"):
        write_folder(tmp_path, {"records.csv": b"third"}, {"leaks": True})

    (tmp_path / "audit.json").write_text('{"format_version": 1, "leaks": true}')  # As 0.1.0 did.
    place = write_folder(tmp_path, {"records.csv": b"third"}, {"leaks": True})
    assert (place / "records.csv").read_text() == "with my notes"
    assert (tmp_path / "records.csv").read_text() == "third"


def test_tables_of_records(tmp_path):
    table = pd.DataFrame(
        {"Who": list("abc"), "age": [20, 30, 60], "kind": ["y", "x", "y"], "flat": 1}
    )
    table.to_csv(path := tmp_path / "a.csv", sep=";")
    np.savez(tmp_path / "a.npz", features=table[["age", "flat"]], kind=table.kind.to_numpy(str))
    for features, labels, classes in (
        read_records(path, "Kind", ["who"]),
        read_records(tmp_path / "a.npz", "kind"),
    ):
        assert features.tolist() == [[0, 0], [0.25, 0], [1, 0]]
        assert labels.tolist() == [1, 0, 1]
        assert classes == ["x", "y"]
    with pytest.raises(PerturblabError, match=r"Line 2, column who.*ignore_columns"):
        read_records(path, "kind")
    np.savez(tmp_path / "a.npz", x=[[0.0], [np.nan]], y=[0, 1])
    with pytest.raises(PerturblabError, match="Row 1 has a feature that is not finite"):
        read_records(tmp_path / "a.npz")


def test_location30(shared):
    features, labels, _ = read_records(shared / "dataset_location.tgz")
    saved = np.load(shared / "location30-predictions.npz")
    assert features.shape == (5010, 446)
    assert np.array_equal(labels[saved["target_row"]], saved["target_label"])
