"""Local jobs as forks of one process."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from driver import NETWORK

from pipeline_lib.storage import load_weights

BUILDER = """
import os, sys, time
import numpy as np
from pipeline_lib.models.resnet import resnet18

def build(num_classes, in_channels, wait=0):
    with open("jobs", "a") as file:
        forked = sys.argv[0].endswith("fork_server.py")
        print(os.getpid(), forked, np.random.rand(), file=file)
    time.sleep(wait)
    return resnet18(num_classes, in_channels, width=8, blocks=[1])
"""


def configure(project, **options):
    project.write({"mine.py": BUILDER})
    network = NETWORK | {"builder": "mine.py:build", "models": 4, "options": options}
    project.configure(studies=["decomposition"], decomposition={"architectures": [network]})


def jobs(project):
    path = project.folder / "jobs"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def test_a_fork_gives_what_a_process_of_its_own_gives(fresh):
    configure(fresh)
    fresh.may_be_warm = False
    fresh.run("--until", "train")
    _, forked, draws = zip(*jobs(fresh), strict=True)
    assert (forked, len(set(draws))) == (("True",) * 4, 4)

    weights = fresh.artifacts("train")[0]
    expected = {name: tensor.clone() for name, tensor in load_weights(weights).items()}
    weights.unlink()
    command = [
        sys.executable,
        "-m",
        "pipeline_lib.engine.runner",
        weights.relative_to(fresh.folder),
    ]
    subprocess.run(command, cwd=fresh.folder, check=True)
    assert jobs(fresh)[-1][1] == "False"
    assert all(tensor.equal(expected[name]) for name, tensor in load_weights(weights).items())


@pytest.mark.parametrize("victim", ["fork", "command"])
def test_a_job_and_its_command_end_together(fresh, victim):
    configure(fresh, wait=600)
    process = fresh.start("--until", "train", "--cores", "1")
    while not jobs(fresh):
        assert process.poll() is None
        time.sleep(0.05)
    family = psutil.Process(process.pid).children(recursive=True)
    commands = [p.pid for p in family if "pipeline_lib.engine.runner" in p.cmdline()]
    os.kill(int(jobs(fresh)[0][0]) if victim == "fork" else commands[-1], signal.SIGKILL)
    try:
        output = process.communicate(timeout=120)[0]  # It returns once none of them holds the pipe.
    except subprocess.TimeoutExpired:
        for member in family:
            member.kill()
        raise
    assert process.returncode == 1
    assert ("process was killed" in output) == (victim == "fork")
