"""What the estimate is made from. How near it comes is measured in benchmarks/."""

import re

import pytest
from driver import NETWORK, TINY

from pipeline_lib.attacks import prices as of_attacks
from pipeline_lib.config import validate
from pipeline_lib.launch import survey
from pipeline_lib.launch.estimate import time_left, work_left
from pipeline_lib.launch.targets import Plan, Request
from pipeline_lib.models import prices as of_models


def tasks_of(config, study):
    plan = Plan(validate(config))
    return plan.graph.behind(plan.results([Request(study)]))


def take(tasks, steps=None, **options):
    pending = [t.output for t in tasks if not steps or t.output.step in steps]
    return survey.take({t.output: t.spec for t in tasks}, pending, device="cpu", **options)


@pytest.fixture
def known_speeds(monkeypatch, tmp_path):
    """Each image takes 50 ms to train on, 20 for a gradient and 10 to predict. The rest is free."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(survey, "step_seconds", lambda: 0)
    monkeypatch.setattr(of_models, "training_seconds", lambda *_: 0.05)
    monkeypatch.setattr(of_attacks, "_gradient", lambda *_: 0.02)
    for module in (of_models, of_attacks):
        monkeypatch.setattr(module, "predicting", lambda _: (0, 0.01))


def test_the_paper_preset_is_priced_before_its_download(known_speeds):
    tasks = tasks_of({}, "decomposition")
    assert take(tasks, ["train"]).cpu_seconds == pytest.approx(46 * 10 * 50_000 * 0.05)
    assert "46 train" in work_left(tasks)
    text = time_left(take(tasks), tasks, cores=2)
    assert re.match(r"With no GPU, expect about [78] days on 2 cores", text)
    assert "--preset laptop" in text


def test_the_size_of_the_data_is_read_and_not_guessed(known_speeds):
    tasks = tasks_of(TINY, "decomposition")
    assert take(tasks, ["train"]).cpu_seconds == pytest.approx(3 * 3 * 1442 * 0.05)
    assert take(tasks, ["attack"]).cpu_seconds == pytest.approx(2 * 2 * 50 * 0.02)
    assert take(tasks, ["evaluate"]).cpu_seconds == pytest.approx(3 * (1 + 3) * 50 * 0.01)


def test_only_the_doctor_runs_the_users_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "timed.py").write_text("from pipeline_lib.models.resnet import resnet18")
    network = NETWORK | {"builder": "timed.py:resnet18"}
    config = TINY | {"decomposition": TINY["decomposition"] | {"architectures": [network]}}
    tasks = tasks_of(config, "decomposition")
    assert "leaves out 7 jobs" in time_left(take(tasks), tasks, cores=2)
    assert take(tasks, may_run_users_code=True).unpriced == 0


@pytest.mark.parametrize("study", ["decomposition", "membership"])
def test_every_built_in_job_gets_its_price(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    every_kind = {"tables": ["table1", "transfer_attacks"], "roles": {"ensemble": 2}}
    every_kind["architectures"] = [NETWORK | {"models": 4}]
    config = TINY | {"decomposition": TINY["decomposition"] | every_kind}
    assert take(tasks_of(config, study)).unpriced == 0
