"""With fewer jobs than cores."""

import os

import pytest
import torch
from driver import NETWORK

from pipeline_lib import api
from pipeline_lib.hardware import chunks, cores
from pipeline_lib.hardware.devices import CPU

THREADS = """
import torch
from torch import nn

class Noting(nn.Sequential):
    def forward(self, x):
        if self.training:
            open(f"threads {torch.get_num_threads()}", "w").close()
        return super().forward(x)

def build(num_classes, width):
    layers = [nn.Conv2d(1, width, 3), nn.ReLU(), nn.Conv2d(width, width, 3), nn.ReLU()]
    return Noting(*layers, nn.Flatten(), nn.Linear(16 * width, num_classes))
"""


@pytest.fixture
def job(monkeypatch, tmp_path):
    """This process as a job in a run on three cores."""
    monkeypatch.setenv(cores.CORES_VARIABLE, "3")
    monkeypatch.setattr(chunks, "SECONDS_A_TURN", 1e-9)
    with cores.taking(tmp_path):
        yield


def processes_at_work():
    def work(part):
        return torch.full([part.stop - part.start], os.getpid())

    return len(chunks.Chunks(2, CPU).join(work, 7, doing="work").unique())


def test_a_job_takes_the_cores_that_no_other_job_has(job, tmp_path):
    assert processes_at_work() == 3
    with cores.taking(tmp_path):
        assert processes_at_work() == 1
    assert processes_at_work() == 3


def test_the_api_never_forks():
    assert processes_at_work() == 1


@pytest.mark.parametrize("method", ["pgd", "difgsm"])
def test_idle_cores_change_no_bit(job, models, sample, method, monkeypatch):
    how = {"method": method, "norm": "l2", "precision": "float32", "chunk": 7, "iterations": 2}
    shared = api.attack(models, *sample, 1, **how)
    monkeypatch.setenv(cores.CORES_VARIABLE, "1")
    assert torch.equal(shared, api.attack(models, *sample, 1, **how))


def test_what_a_fork_fails_at_is_done_by_the_job(job):
    here = os.getpid()

    def work(part, bad=None):
        if os.getpid() != here:
            os._exit(9)
        assert part.start != bad
        return torch.arange(part.start, part.stop)

    assert chunks.Chunks(2, CPU).join(work, 7, doing="work").tolist() == list(range(7))
    with pytest.raises(AssertionError):
        chunks.Chunks(2, CPU).join(lambda part: work(part, bad=4), 7, doing="work")


@pytest.mark.parametrize(("long_from", "threads"), [("2e11", 1), ("1", 2)])
def test_a_long_training_that_runs_alone_gets_more_threads(fresh, package, long_from, threads):
    package.edit("models/steps/train.py", "FLOPS = 2e11", f"FLOPS = {long_from}")
    fresh.use(package)
    fresh.write({"noting.py": THREADS})
    network = NETWORK | {"builder": "noting.py:build", "options": {"width": 8}}
    fresh.configure(decomposition={"architectures": [network], "training": {"epochs": 1}})
    fresh.run(next(path for path, job in fresh.planned().items() if job["step"] == "train"))
    assert [path.name for path in fresh.folder.glob("threads *")] == [f"threads {threads}"]
