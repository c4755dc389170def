"""Runs the targets' jobs and `audit_model` on a simulated device, and prints what used it."""

import json
import runpy
from pathlib import Path

import simcuda  # It must come before torch.

simcuda.install()

import torch  # noqa: E402

from pipeline_lib import api  # noqa: E402


def note_use(task):
    with Path("uses").open("a") as file:
        print(task.output.step if simcuda.OPS else "", file=file)


jobs = runpy.run_path(str(Path(__file__).with_name("run_jobs.py")))
plan, tasks, _ = jobs["plan_here"]()
for task in tasks:
    if task.output.label.startswith(("audited", "target")):
        plan.graph.write_order(task)
        jobs["run_in_a_fork"](task, note_use)

devices = set()


def train(X, y):
    devices.update([X.device.type, y.device.type])
    return torch.nn.Linear(4, 2).cuda()


members, others = ((torch.rand(30, 4).cuda(), (torch.arange(30) % 2).cuda()) for _ in range(2))
api.audit_model(train(*members), members, others, train, references=2, queries=32)
steps = sorted(set(Path("uses").read_text().split()))
print(json.dumps({"steps": steps, "train was given": sorted(devices)}))
