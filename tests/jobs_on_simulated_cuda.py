"""Runs this folder's jobs on a simulated device, and prints which steps used it."""

import json
import runpy
from pathlib import Path

import simcuda  # It must come before torch.

simcuda.install()


def note_use(task):
    with Path("uses").open("a") as file:
        print(task.output.step if simcuda.OPS else "", file=file)


def steps_that_used_it():
    return sorted(set(Path("uses").read_text().split()))


jobs = runpy.run_path(str(Path(__file__).with_name("run_jobs.py")))

if __name__ == "__main__":
    jobs["run_pending"](after=note_use)
    print(json.dumps(steps_that_used_it()))
