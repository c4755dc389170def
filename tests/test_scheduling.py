import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from driver import ROOT

from pipeline_lib.config import validate
from pipeline_lib.hardware import gpus
from pipeline_lib.launch.estimate import estimate
from pipeline_lib.launch.targets import Plan, Request

WATCHED = """
import os, time
from pipeline_lib.models.resnet import resnet18

def build(num_classes, in_channels):
    for change in (1, -1):
        with open("uses", "a") as file:
            print(os.environ["CUDA_VISIBLE_DEVICES"], change, file=file)
        time.sleep(2 * (change > 0))
    return resnet18(num_classes, in_channels, width=8, blocks=[1])
"""


@pytest.fixture
def four_gpus(tmp_path):
    """A PATH on which nvidia-smi lists four devices."""
    script = tmp_path / "bin" / "nvidia-smi"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\nfor n in 0 1 2 3; do echo "GPU $n: Mock (UUID: GPU-$n)"; done\n')
    script.chmod(0o755)
    return f"{script.parent}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        (None, list("0123")),
        ("3, 1", ["3", "1"]),
        ("", []),
        ("-1", []),
        ("0,9,1", ["0"]),
        ("GPU-2", ["GPU-2"]),
    ],
)
def test_visible_devices(four_gpus, monkeypatch, chosen, expected):
    monkeypatch.setenv("PATH", four_gpus)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if chosen is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert gpus.visible() == expected


def test_jobs_spread_over_the_visible_gpus(fresh, four_gpus):
    (fresh.folder / "watched.py").write_text(WATCHED)
    network = {"name": "watched", "builder": "watched.py:build", "models": 4}
    fresh.configure(compute={"jobs_per_gpu": 1}, decomposition={"architectures": [network]})
    fresh.environment |= {"PATH": four_gpus, "CUDA_VISIBLE_DEVICES": "1,3"}
    # More places than there are, so that the devices' own locks have to hold the limit.
    fresh.run("decomposition", "--until", "train", "--cores", "8", "--resources", "gpu=4")
    busy = {}
    for device, change in map(str.split, (fresh.folder / "uses").read_text().splitlines()):
        busy[device] = busy.get(device, 0) + int(change)
        assert busy[device] <= 1
    assert set(busy) == {"1", "3"}
    fresh.run("decomposition", "--until", "geometry", "--cores", "8")
    assert re.search(r"Provided resources: gpu=\D*2", fresh.output)


def test_the_paper_preset_without_a_gpu_says_how_long_it_takes():
    plan = Plan(validate({}))
    plan.outputs(Request("decomposition"))
    text = estimate(list(plan.graph.tasks.values()), cores=2, with_gpus=False)
    assert "46 train" in text
    assert re.search(r"about \d+ days on 2 cores", text)
    assert "--preset laptop" in text


@pytest.mark.skipif("PERTURBLAB_TEST_SLURM" not in os.environ, reason="needs `.ci/slurm start`")
def test_slurm_gives_the_local_tables(fresh, finished):
    clients = Path(os.environ["PERTURBLAB_TEST_SLURM"]) / "bin"
    fresh.environment["PATH"] = f"{clients}{os.pathsep}{os.environ['PATH']}"
    quick = [
        "--slurm-init-seconds-before-status-checks",
        "2",
        "--seconds-between-status-checks",
        "2",
    ]
    with (fresh.folder / "output").open("w") as output:
        process = fresh.start("--profile", ROOT / "workflow/profiles/slurm", *quick, stdout=output)
    while not fresh.artifacts() and process.poll() is None:
        time.sleep(0.2)
    # Queued jobs must not notice.
    fresh.configure(decomposition={"attack": {"epsilon": -1}})
    assert process.wait() == 0, (fresh.folder / "output").read_text()
    assert fresh.tables() == finished.tables()
    jobs = subprocess.check_output([clients / "scontrol", "--oneliner", "show", "job"], text=True)
    asked = {
        (re.search(r"Comment=rule_([a-z_]+?)_wildcards", j)[1], "gres:gpu" in j)
        for j in jobs.splitlines()
    }
    assert {("attack", True), ("audit", False)} <= asked
