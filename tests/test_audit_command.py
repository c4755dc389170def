"""`perturblab audit`: its gate, its report and its folder."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from pipeline_lib import cli
from pipeline_lib.engine.hashes import sha256

SCORES = ["p0", "p1", "p2"]


def frame(leak=4):
    member, labels = np.arange(240) % 2, np.arange(240) % 3
    logits = np.random.default_rng(0).normal(size=(240, 3))
    logits[np.arange(240), labels] += leak * member
    table = pd.DataFrame(softmax(logits, 1), columns=SCORES)
    return table.assign(member=member, label=labels, id=[f"=person{n}" for n in range(240)])


@pytest.fixture
def command(monkeypatch, tmp_path, capsys):
    frame().assign(ward=["<b>north", "=south"] * 60 + ["=south", "<b>north"] * 60).to_csv(
        tmp_path / "a.csv", index=False
    )

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["perturblab", "audit", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_the_order_of_rows_and_the_container_change_nothing(command, tmp_path):
    shuffled = frame().sample(frac=1, random_state=0)
    np.savez(
        tmp_path / "b.npz", scores=shuffled[SCORES], member=shuffled.member, label=shuffled.label
    )
    code, verdict = command("a.csv", "--out", "a")
    assert (code, verdict[:17]) == (0, "Membership leaks.")
    assert "Not run: lira_online needs" in verdict
    assert command("b.npz", "--out", "b", "--fail-above", "0.6")[0] == 3
    assert (tmp_path / "a/attacks.csv").read_text() == (tmp_path / "b/attacks.csv").read_text()
    first, second = (pd.read_csv(tmp_path / name / "records.csv") for name in "ab")
    assert np.array_equal(first.risk[shuffled.index], second.risk)
    assert first.loc[0, ["line", "id"]].tolist() == [2, "'=person0"]


def test_the_report_can_be_acted_on_and_names_nobody(command, tmp_path):
    options = ["--by", "ward", "--epsilon", "0.5", "--fail-above", "1", "--seed", "7"]
    code, printed = command("a.csv", "--out", "a", *options)
    page, summary = ((tmp_path / "a" / name).read_text() for name in ("report.html", "audit.json"))
    assert code == 3
    opening = page[page.index("<h1>") : page.index("The evidence")]
    for words in ("could single out about", "wrong about 1 time in", "FAILED", "What to try next"):
        assert words in opening
    table = frame()
    right = table[SCORES].to_numpy().argmax(1) == table.label
    inside, outside = right[table.member == 1].mean(), right[table.member == 0].mean()
    for fact in (
        sha256(tmp_path / "a.csv"),
        "seed 7",
        f"{inside:.1%} on members and {outside:.1%}",
    ):
        assert fact in page
    assert "&lt;b&gt;north" in page
    subgroups = (tmp_path / "a/subgroups.csv").read_text()
    assert "'=south" in subgroups
    assert all("person1" not in text for text in (page, summary, subgroups, printed))
    assert "records.csv names individuals" in printed

    records, summary = pd.read_csv(tmp_path / "a/records.csv"), json.loads(summary)
    assert records.member[records.exposed == 1].all()
    assert summary["exposed"] == records.exposed.sum() > 60
    assert summary["epsilon"]["lower_bound"] > 0.5
    assert not summary["gate"]["passed"]
    assert command("a.csv", "--out", "a", "--epsilon", "8")[0] == 0
    assert "would name individuals" in command("a.csv", "--out", "a", "--by", "ID")[0]


def test_with_no_leak_nobody_is_listed(command, tmp_path):
    frame(leak=0).to_csv(tmp_path / "records.csv")
    code, verdict = command("records.csv", "--out", "c", "--fail-above", "0.5", "--epsilon", "0")
    assert (code, verdict[:13]) == (0, "No leak found")
    assert not pd.read_csv(tmp_path / "c/records.csv").exposed.any()
    assert "overwrite an input" in command("records.csv", "--out", ".")[0]


@pytest.mark.parametrize("name", ["records.csv", "report.html", "subgroups.csv", "audit.json"])
def test_a_users_own_file_is_never_overwritten(command, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    assert f"{name} is not as an audit wrote it" in command("a.csv", "--out", ".")[0]
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_an_earlier_audit_is_replaced_unless_it_may_have_been_edited(command, tmp_path):
    out = tmp_path / "out"
    assert command("a.csv", "--out", "out")[0] == command("a.csv", "--out", "out")[0] == 0
    assert not (out / "replaced").exists()
    (out / "records.csv").write_text("with my notes")
    assert "not as an audit wrote it" in command("a.csv", "--out", "out")[0]

    (out / "subgroups.csv").unlink()
    (out / "audit.json").write_text('{"format_version": 1, "leaks": true}')  # As 0.1.0 did.
    assert "was moved to" in command("a.csv", "--out", "out")[1]
    assert next(out.glob("replaced/*/records.csv")).read_text() == "with my notes"


def test_a_failed_rerun_leaves_no_verdict_and_loses_nothing(command, tmp_path):
    command("a.csv", "--out", "out")
    earlier = (tmp_path / "out/audit.json").read_text()
    frame().assign(member=1).to_csv(tmp_path / "a.csv")
    code, printed = command("a.csv", "--out", "out")
    assert "no non-members" in code
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["replaced"]
    assert (tmp_path / printed.split()[-1] / "audit.json").read_text() == earlier


def test_the_command_does_not_import_torch():
    modules = "pipeline_lib.audit.command, pipeline_lib.audit.verdict, pipeline_lib.audit.report"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"],
        check=True,
    )
