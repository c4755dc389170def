"""The cluster profile, on a real SLURM of one node."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from driver import ROOT
from filelock import FileLock

pytestmark = pytest.mark.skipif(
    "PERTURBLAB_TEST_SLURM" not in os.environ, reason="needs `.ci/slurm start`"
)
# The first training waits, so that it is still running when it is pre-empted.
WAITING = """
import os, time
from pipeline_lib.models.resnet import resnet18

def build(num_classes, in_channels):
    if not os.path.exists("started"):
        os.mkdir("started")
        time.sleep(600)
    return resnet18(num_classes, in_channels, width=8, blocks=[1])
"""


@pytest.fixture
def slurm(fresh):
    """Runs one of its commands. Tests take turns, since one of them fills the node."""
    folder = Path(os.environ["PERTURBLAB_TEST_SLURM"])
    fresh.environment["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    with FileLock(folder / "turn"):
        yield lambda name, *rest: subprocess.check_output([folder / "bin" / name, *rest], text=True)


def submit(project, *arguments):
    quick = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"]
    profile = ["--profile", ROOT / "workflow/profiles/slurm"]
    with (project.folder / "output").open("w") as output:
        return project.start(*arguments, *profile, *quick, stdout=output)


def test_slurm_gives_the_local_tables(fresh, finished, slurm):
    fresh.configure(compute={"device": "cpu"})  # The node's GPUs are placeholders.
    # A job there starts Snakemake twice and torch once, so the many of one kind are made here.
    fresh.build("prepare", "train", "read_records", "train_classifier", "extract", "defend")
    process = submit(fresh, "decomposition", "results/tiny/tables/memguard.csv")
    while not fresh.artifacts("attack") and process.poll() is None:
        time.sleep(0.2)
    # Queued jobs must not notice.
    fresh.configure(decomposition={"attack": {"epsilon": -1}})
    assert process.wait() == 0, (fresh.folder / "output").read_text()
    tables = {name: text for name, text in fresh.tables().items() if name != "claims.csv"}
    assert {"table1.csv", "memguard.csv"} <= tables.keys()
    assert tables.items() <= finished.tables().items()
    asked = {
        (rule[1], "gres:gpu" in job)
        for job in slurm("scontrol", "--oneliner", "show", "job").splitlines()
        if (rule := re.search(r"Comment=rule_([a-z_]+?)_wildcards", job))
    }
    assert {("attack", True), ("release", False)} <= asked


def test_a_preempted_job_is_submitted_again_and_an_unusable_gpu_is_refused(fresh, slurm):
    fresh.write({"waiting.py": WAITING})
    network = {"name": "waiting", "builder": "waiting.py:build", "models": 3}

    def configure(device):
        fresh.configure(compute={"device": device}, decomposition={"architectures": [network]})

    configure("cpu")
    fresh.build("prepare")
    weights = next(path for path, job in fresh.planned().items() if job["step"] == "train")
    process = submit(fresh, weights, "--default-resources", "slurm_partition=spare")
    while not (fresh.folder / "started").exists():
        assert process.poll() is None, (fresh.folder / "output").read_text()
        time.sleep(0.2)
    slurm("sbatch", "--wait", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true")
    try:
        assert process.wait(timeout=300) == 0, (fresh.folder / "output").read_text()
    finally:
        process.kill()
    assert "PREEMPTED" in slurm("squeue", "--states=all", "--partition=spare", "--format=%T")
    assert (fresh.folder / weights).exists()

    configure("auto")
    assert submit(fresh, weights, "--force", "--retries=0").wait() == 1
    (log,) = fresh.cache.glob("logs/build-seed0-*")
    assert "SLURM gave this job a GPU, but torch" in log.read_text()
