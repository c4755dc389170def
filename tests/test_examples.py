"""The documented examples, and users' own code in the workflow."""

import os
import runpy
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from driver import ROOT
from sklearn.datasets import load_digits

from pipeline_lib.storage import load_arrays

EXAMPLES = ROOT / "examples"
ATTACK = """
from sizes import STEP

def one_step(problem):
    return problem.ascend(problem.start, problem.gradient(problem.start), STEP)
"""
TARGET = """
from torch import nn

def build(in_features, num_classes, width):
    return nn.Sequential(nn.Linear(in_features, width), nn.Tanh(), nn.Linear(width, num_classes))
"""


def test_own_models_reach_table1_with_only_a_config(fresh):
    shutil.copytree(EXAMPLES / "own_models", folder := fresh.folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, "make_inputs.py"], cwd=folder, check=True)
    assert (done := fresh.command("run", "decomposition")).returncode == 0, done.stderr
    assert "Found 297 images in 10 classes: digit 0 (27), digit 1 (31)" in done.stderr
    assert "24 of 255 grey levels" in done.stderr
    table = pd.read_csv(folder / "results/mine/tables/table1.csv")
    assert len(table) == 9
    assert table.published.isna().all()
    assert table.value[0] > 0.2
    assert (folder / "results/mine/perturbations/my network.h5").exists()

    (folder / "mine.py").write_text(ATTACK)
    (folder / "sizes.py").write_text("STEP = 1")
    own = ("decomposition", "--config", "decomposition={attack: {method: 'mine:one_step'}}")
    assert fresh.run(*own, "--until", "attack") == {"attack": 2}
    (folder / "sizes.py").write_text("STEP = 0.5")
    assert fresh.run(*own, "-n")["attack"] == 2

    source = (folder / "network.py").read_text()
    (folder / "network.py").write_text(f"# A comment.\n{source}")
    assert not fresh.run("decomposition", "-n")
    (folder / "network.py").write_text(source.replace("classes),", "classes), nn.Softmax(1),"))
    assert "returns probabilities" in (output := fresh.fail("decomposition"))
    assert "Attacking" not in output


def test_own_table_and_target(fresh):
    table = load_digits(as_frame=True).frame
    table.assign(target="digit " + table.target.astype(str)).to_csv(fresh.folder / "my table.csv")
    (fresh.folder / "target.py").write_text(TARGET)
    target = {"builder": "target.py:build", "options": {"width": 32}}
    fresh.configure(membership={"data": "my table.csv", "label_column": "target", "target": target})
    fresh.run("membership", "--until", "release")
    assert "Found 1,797 records in 10 classes: digit 0 (178), digit 1 (182)" in fresh.output
    release = load_arrays(*fresh.artifacts("release"))
    assert (release["plain"].argmax(1) == release["label"])[release["member"]].mean() > 0.9


def test_the_audit_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(EXAMPLES / "audit.py"))
    assert capsys.readouterr().out.startswith("Membership leaks.")
    assert (names["defended"] != names["scores"]).any()
    assert len(pd.read_csv("predictions.csv")) == len(names["member"])


@pytest.mark.parametrize("name", ["audit_model.py", "audit_network.py"])
def test_the_examples_of_auditing_a_model(name, tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.startswith("Membership leaks."), done.stderr
    assert "Not run" not in done.stdout
    assert len((EXAMPLES / name).read_text().splitlines()) < 15


@pytest.mark.skipif("CI" not in os.environ, reason="downloads two models, so it runs only in CI")
def test_the_pretrained_example():
    names = runpy.run_path(str(EXAMPLES / "pretrained.py"))
    assert names["parts"].noise.shape[1:] == (3, 224, 224)
    assert (
        names["api"].score(names["small"], names["images"], names["parts"].dx).fooling_ratio.value
        > 0.8
    )
