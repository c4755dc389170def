"""Runs the targets' jobs and `audit_model` on a simulated device, and prints what used it."""

import json
import runpy
from pathlib import Path

simulated = runpy.run_path(str(Path(__file__).with_name("jobs_on_simulated_cuda.py")))

import torch  # noqa: E402

from pipeline_lib import api  # noqa: E402

jobs = simulated["jobs"]
plan, tasks, _ = jobs["plan_here"]()
for task in tasks:
    if task.output.label.startswith(("audited", "target")):
        plan.graph.write_order(task)
        jobs["run_in_a_fork"](task, simulated["note_use"])

devices = set()


def train(X, y):
    devices.update([X.device.type, y.device.type])
    return torch.nn.Linear(4, 2).cuda()


members, others = ((torch.rand(30, 4).cuda(), (torch.arange(30) % 2).cuda()) for _ in range(2))
api.audit_model(train(*members), members, others, train, references=2, queries=32)
steps = simulated["steps_that_used_it"]()
print(json.dumps({"steps": steps, "train was given": sorted(devices)}))
